"""Operators: the steps that methods are made of."""

from hetnet.ops.base import Operator
from hetnet.ops.calibrate import Calibrate
from hetnet.ops.decode import Decode
from hetnet.ops.encode import Encode
from hetnet.ops.features import Centre
from hetnet.ops.match import MatchExamples, MatchNames
from hetnet.ops.neighbours import LinkNeighbours
from hetnet.ops.propagate import Propagate
from hetnet.ops.self_train import SelfTrain
from hetnet.ops.voters import Discriminant, Voter, WordCentroids

__all__ = [
    "Calibrate",
    "Centre",
    "Decode",
    "Discriminant",
    "Encode",
    "LinkNeighbours",
    "MatchExamples",
    "MatchNames",
    "Operator",
    "Propagate",
    "SelfTrain",
    "Voter",
    "WordCentroids",
]
