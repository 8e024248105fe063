"""Places the top-level conf/ and experiments/ folders inside the package when a wheel is built."""

from setuptools import find_namespace_packages, setup

SHIPPED = ["conf", "experiments"]

setup(
    packages=find_namespace_packages(include=["pollen_lab*", "hydra_plugins"], exclude=["*__pycache__"])
    + [f"pollen_lab.{folder}" for folder in SHIPPED],
    package_dir={"pollen_lab": "pollen_lab", "hydra_plugins": "hydra_plugins"}
    | {f"pollen_lab.{folder}": folder for folder in SHIPPED},
    package_data={"": ["**/*.yaml", "**/*.csv", "*.html", "*.css", "*.js"]},
)
