# Windows as they are, each grain drawn once an epoch.
name: none
strength: 1.0
max_factor: 1
