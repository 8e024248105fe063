"""Many runs in one folder: grids and Optuna searches."""
