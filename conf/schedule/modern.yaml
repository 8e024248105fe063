# AdamW with warm-up, cosine decay and an average of the weights, on small windows.
name: modern

# Training ends at the first of these budgets that is set, and the learning rate is fitted to it.
epochs: null
max_steps: null
max_minutes: null # wall clock for the whole run, with scoring and the report
default_steps: 10000 # when none is set

optimizer: adamw # or adam, muon
lr: 0.002
weight_decay: 0.05 # on convolution and linear weights
warmup: 0.05 # share of the run
final_lr: 0.01 # share of lr
clip_norm: 10.0
ema: true

batch_size: 32
window: null # side in pixels; null: from the grains
workers: null # loader processes; null: none on a CPU, up to 8 beside a GPU
validations: 10 # at most; they are thinned to about a tenth of the work
