# The recipe of the shipped model `sea`. docs/sea.md has the command, and what the model finds.
_base_ = [
    "_base_/models/fullres_nano.py",
    "_base_/datasets/crops.py",
    "_base_/schedules/fullres_150e.py",
    "_base_/runtime.py",
]

# It searches in full until `maritime-detr scout` has given it a distilled scout.
model = dict(bbox_head=dict(num_classes=3), search=dict(mode="full"))

_dataset = dict(
    data_root=["data/seadronessee", "data/mobdrone"],
    metainfo=dict(classes=("swimmer", "boat", "floating_object")),
    class_map=dict(
        person="swimmer",
        jetski="boat",
        life_saving_appliances="floating_object",
        buoy="floating_object",
        life_buoy="floating_object",
        surfboard="floating_object",
        wood=None,  # much of it lies on a beach
    ),
    ignore={"DJI_0804_0001*": ["person"]},  # aboard a boat, where SeaDronesSee labels nobody
)
train_dataloader = dict(
    dataset=dict(
        _dataset,
        split=["train", "val"],
        negatives=["data/land/brighton_*", "data/land/caliterra_*"],
        anywhere=0.45,
        stage=dict(people=0.5, craft=0.5),  # its data has hardly anyone on a board
    ),
)
# It trains on both splits, so only the held-out frames are unseen.
val_dataloader = val_cfg = val_evaluator = None
test_dataloader = dict(dataset=_dataset)
train_cfg = dict(default_epochs=250)

card = dict(
    people=["swimmer"],
    imagery="colour",
    data=[
        "SeaDronesSee, a sample of 152 frames (CC0): Varga, Kiefer, Messmer and Zell, WACV 2022",
        "MOBDrone, 265 frames (CC BY 4.0): Cafarelli and others, ICIAP 2022",
        "Aerial photos of land: OpenDroneMap's Caliterra (CC0) and Brighton Beach (BSD-2-Clause)",
        "Generated people, craft, water and weather",
    ],
    licence="Apache-2.0; keep the credits of its data",
    notes="A starting point, and no substitute for a lookout. It was trained on a few recordings, "
    "and misses people on other water. It does not look for people aboard boats or on land.",
)
