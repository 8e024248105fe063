defaults:
  - common
  - _self_
  - override /aug: tppol23

sweep:
  title: "Table 7: scores per taxon"
  published: table7.csv
  per_taxon: true
