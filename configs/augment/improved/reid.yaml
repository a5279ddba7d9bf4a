# The arm of recipe=improved in re-identification.
defaults: [/augment/erasing@_here_]
