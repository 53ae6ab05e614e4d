"""Maps two source folders into one package, so that the wheel carries the configs."""

from setuptools import find_namespace_packages, find_packages, setup

config_folders = find_namespace_packages("configs", exclude=["*__pycache__"])

setup(
    packages=[
        *find_packages("projects"),
        "maritime_detr.configs",
        *(f"maritime_detr.configs.{folder}" for folder in config_folders),
    ],
    package_data={
        "maritime_detr.survey.outputs": ["templates/*"],
        "maritime_detr.review": ["static/*"],
        "maritime_detr.weights": ["*.onnx", "*.pth"],
    },
    package_dir={"": "projects", "maritime_detr.configs": "configs"},
)
