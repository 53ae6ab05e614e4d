# MSO-DETR, Table 2.
_base_ = "../rtdetr_r18_seadronessee.py"

model = dict(neck=dict(block=dict(type="maritime_detr.MDC_CSP")))
