# This task has no such recipe. With an arm to compose, its job gets to say so.
defaults: [/augment/none@_here_]
