defaults:
  - common
  - _self_
  - override /aug: tppol23

sweep:
  title: "Table 5: ablation"
  published: table5.csv
hydra:
  sweeper:
    params:
      model: yolo11n,pollen_yolo_plain,pollen_yolo_dual_se,pollen_yolo_se,pollen_yolo_dpeb,pollen_yolo
