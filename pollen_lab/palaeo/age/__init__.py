"""The Bacon age-depth model (Blaauw and Christen 2011): dates in, posterior ages at every depth out."""
