"""Operators: the steps that methods are made of."""

from hetnet.ops.base import Operator, Preparation
from hetnet.ops.calibrate import Calibrate
from hetnet.ops.decode import Decode
from hetnet.ops.embed import EmbedNodes
from hetnet.ops.encode import Encode
from hetnet.ops.features import Centre
from hetnet.ops.keywords import ExpandKeywords, PickKeywords
from hetnet.ops.match import MatchExamples, MatchNames
from hetnet.ops.neighbours import LinkNeighbours
from hetnet.ops.propagate import Propagate
from hetnet.ops.self_train import SelfTrain
from hetnet.ops.sequences import LinkWords
from hetnet.ops.spheres import FitSpheres, PlaceSpheres
from hetnet.ops.synthesise import Synthesise
from hetnet.ops.tokens import JoinTokens
from hetnet.ops.train import Classify, Pretrain, Sharpen
from hetnet.ops.voters import Discriminant, Voter, WordCentroids
from hetnet.ops.weigh import WeighValues

__all__ = [
    "Calibrate",
    "Centre",
    "Classify",
    "Decode",
    "Discriminant",
    "EmbedNodes",
    "Encode",
    "ExpandKeywords",
    "FitSpheres",
    "JoinTokens",
    "LinkNeighbours",
    "LinkWords",
    "MatchExamples",
    "MatchNames",
    "Operator",
    "PickKeywords",
    "PlaceSpheres",
    "Preparation",
    "Pretrain",
    "Propagate",
    "SelfTrain",
    "Sharpen",
    "Synthesise",
    "Voter",
    "WeighValues",
    "WordCentroids",
]
