mode: offline # `online` sends the run to your W&B account; `disabled` logs nothing
project: pollen-lab
entity: null
group: null
