"""Embeddings to classes. Each head is a plain module that works on any network's (N, D) embeddings."""

from protopoint.heads.apf import ApfHead, ApfSettings
from protopoint.heads.base import Head, Loss
from protopoint.heads.dmlnet import DmlNetHead, DmlNetSettings
from protopoint.heads.linear import LinearHead, LinearSettings
from protopoint.heads.protoseg import ProtoSegHead, ProtoSegSettings
from protopoint.heads.real import RealHead, RealSettings

HeadSettings = ProtoSegSettings | LinearSettings | ApfSettings | DmlNetSettings | RealSettings
