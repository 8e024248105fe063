# Finds grains in whole fields and names their taxa.
name: detector
explained_grains: 8 # Grad-CAM panels in the report; 0 for none
measure_cost: false # FLOPs and latency at 640 px, into run.json; a sweep always does
