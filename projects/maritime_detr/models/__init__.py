"""Backbones, encoder layers, necks, the head and its losses. Importing this registers them."""

from .backbones.nano import NanoNet
from .backbones.resnet import ResNetD
from .backbones.starnet import StarNet
from .backbones.timm import TimmBackbone
from .heads.rtdetr_head import RTDETRHead
from .initialise import NearIdentityInit
from .layers.csp import ConvFusion, DilatedCSP, RepC3
from .layers.dhsa import DHSA
from .layers.eaa import EAA
from .layers.encoder import AIFI, DHAIFI, EAALayer
from .layers.resample import AttentionDownsample, AttentionUpsample, ConvDownsample
from .layers.scale_fusion import SSFF, TFE
from .losses.focaler_giou import FocalerGIoULoss, GIoULoss
from .losses.quality_focal import QualityFocalLoss
from .losses.varifocal import MatchabilityLoss, VarifocalLoss
from .necks.ccff import CCFF, CPAFPN
from .necks.steff import STEFF
from .scout import Scout
from .search_detector import CropPreprocessor, SearchDetector

__all__ = [
    "AIFI",
    "CCFF",
    "CPAFPN",
    "DHAIFI",
    "DHSA",
    "EAA",
    "SSFF",
    "STEFF",
    "TFE",
    "AttentionDownsample",
    "AttentionUpsample",
    "ConvDownsample",
    "ConvFusion",
    "CropPreprocessor",
    "DilatedCSP",
    "EAALayer",
    "FocalerGIoULoss",
    "GIoULoss",
    "MatchabilityLoss",
    "NanoNet",
    "NearIdentityInit",
    "QualityFocalLoss",
    "RTDETRHead",
    "RepC3",
    "ResNetD",
    "Scout",
    "SearchDetector",
    "StarNet",
    "TimmBackbone",
    "VarifocalLoss",
]
