# The arm of recipe=improved on PACS.
defaults: [/augment/moco@_here_]
