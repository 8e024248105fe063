# Windows as they are, each grain drawn once an epoch.
name: none
strength: 1.0
max_factor: 1
map_by_rank: false  # has no effect here, but lets a sweep over `aug` set it
