accelerator: auto # or cpu, cuda, mps
devices: 1 # processes per node; more than one trains with DDP
num_nodes: 1
precision: auto # bf16-mixed where the hardware has it, 16-mixed on older GPUs, else 32-true
micro_batch: null # windows per pass; null: as many as fit in memory_gb
memory_gb: null # for a pass. null: 60% of a GPU, or a quarter of the RAM and at most 6
checkpoint_minutes: 1.0 # longer where saving would cost over 2% of the time
export_int8: false # end with an INT8 export, which `count` uses if it kept the validation scores
