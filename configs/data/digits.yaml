# The demo's digits, which fbaug paints over two photographs and keeps in its cache.
root: null
fetch: fbaug.data.demo.fetch_domains
domains: {T: temple, F: flower}
pairs: [T2F]
