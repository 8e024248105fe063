defaults:
  - common
  - _self_
  - override /aug: tppol23

sweep:
  title: "Table 6: comparison with other models"
  published: table6.csv
hydra:
  sweeper:
    params:
      model: yolov3,yolov4,yolov7,efficientdet_d3,pollen_yolo
