# Finds grains in whole fields and names their taxa.
name: detector
explained_grains: 8 # Grad-CAM panels in the report; 0 for none
