# PACS (Li et al., 2017). It is looked for under the root, and downloaded if it is not found.
root: data
folder_words: [pacs, kfold, images]
fetch: fbaug.data.pacs.fetch
domains: {P: photo, A: art_painting, C: cartoon, S: sketch}
counts: {P: 1670, A: 2048, C: 2344, S: 3929}
classes: [dog, elephant, giraffe, guitar, horse, house, person]
pairs: [P2A, P2C, P2S, A2P, A2C, A2S]
