"""The configs behind each of the papers' tables and ours, for `maritime-detr compare`."""

_BASELINE = "rtdetr_r18_seadronessee"
_MSO, _SR = "mso_detr_starnet_s1_seadronessee", "sr_detr_r18_seadronessee"
_DETRS = ("detr_r50", "deformable_detr_r50", "dino_r50")

PAPER_TABLES = {
    "mso_table1": ("efficientvit", "fasternet", "ghostnetv2", "mobilenetv3", "starnet"),
    "mso_table2": (_BASELINE, "mdc_csp", "pad", "steff"),
    "mso_table3": (_BASELINE, "starnet", "dhaifi", "steff", "starnet_dhaifi", _MSO),
    "mso_table4": ("faster_rcnn_r50_seadronessee", _BASELINE, _MSO),
    "mso_table5": ("rtdetr_r18_afo", "mso_detr_starnet_s1_afo"),
    "sr_table2": (_BASELINE, "eaa", "cpafpn", "eaa_cpafpn", _SR),
    "sr_table3": (*(f"{name}_seadronessee" for name in _DETRS), _BASELINE, _SR),
    "sr_table4": tuple(f"{name}_visdrone" for name in (*_DETRS, "rtdetr_r18", "sr_detr_r18")),
    "hituav": ("rtdetr_r18_hituav", "mso_detr_starnet_s1_hituav", "sr_detr_r18_hituav"),
    "fullres_hituav": tuple(f"fullres_{name}_hituav" for name in ("nano", "mso_detr", "sr_detr")),
}
