"""Operators: the steps that methods are made of."""

from hetnet.ops.bags import Retrieve
from hetnet.ops.base import Operator, Preparation, Prepare
from hetnet.ops.bootstrap import Bootstrap
from hetnet.ops.calibrate import Calibrate
from hetnet.ops.candidates import PickCandidates
from hetnet.ops.co_train import CoTraining
from hetnet.ops.contexts import AverageContexts
from hetnet.ops.convolve import TrainGcn
from hetnet.ops.core import PickCoreClasses
from hetnet.ops.decode import Decode
from hetnet.ops.diagnose import Diagnose
from hetnet.ops.embed import EmbedNodes
from hetnet.ops.encode import Encode
from hetnet.ops.enrich import Enrich
from hetnet.ops.explore import Explore
from hetnet.ops.features import Centre
from hetnet.ops.grow import GrowClasses
from hetnet.ops.keywords import ExpandKeywords, PickKeywords
from hetnet.ops.lessons import MaskedCategories, PseudoLabels, Sharpening
from hetnet.ops.match import MatchExamples, MatchNames
from hetnet.ops.matching import CoreClasses, MultiLabelSharpening
from hetnet.ops.metapaths import LinkMetapath
from hetnet.ops.neighbours import LinkNeighbours
from hetnet.ops.orient import OrientDocuments
from hetnet.ops.pagerank import PageRank
from hetnet.ops.phrases import MinePhrases
from hetnet.ops.propagate import Propagate
from hetnet.ops.prototypes import MatchPrototypes
from hetnet.ops.reject import GaugeFit, Reject
from hetnet.ops.relevance import Cosine, Nli, Relevance, Shortlist
from hetnet.ops.remember import Remember
from hetnet.ops.select import SelectConfident
from hetnet.ops.self_train import SelfTrain
from hetnet.ops.senses import SplitSenses
from hetnet.ops.sequences import LinkWords
from hetnet.ops.smooth import Smooth
from hetnet.ops.spheres import FitSpheres, PlaceSpheres
from hetnet.ops.substitutes import BuildVocabularies, FindIndicators
from hetnet.ops.synthesise import Synthesise
from hetnet.ops.tokens import JoinTokens
from hetnet.ops.train import Classify, Pretrain, Sharpen
from hetnet.ops.tune import FineTune, Lesson
from hetnet.ops.voters import Discriminant, Voter
from hetnet.ops.walks import EmbedWalks
from hetnet.ops.weigh import WeighValues
from hetnet.ops.word_vectors import LoadWordVectors
from hetnet.ops.word_voter import WordCentroids

__all__ = [
    "AverageContexts",
    "Bootstrap",
    "BuildVocabularies",
    "Calibrate",
    "Centre",
    "Classify",
    "CoTraining",
    "CoreClasses",
    "Cosine",
    "Decode",
    "Diagnose",
    "Discriminant",
    "EmbedNodes",
    "EmbedWalks",
    "Encode",
    "Enrich",
    "ExpandKeywords",
    "Explore",
    "FindIndicators",
    "FineTune",
    "FitSpheres",
    "GaugeFit",
    "GrowClasses",
    "JoinTokens",
    "Lesson",
    "LinkMetapath",
    "LinkNeighbours",
    "LinkWords",
    "LoadWordVectors",
    "MaskedCategories",
    "MatchExamples",
    "MatchNames",
    "MatchPrototypes",
    "MinePhrases",
    "MultiLabelSharpening",
    "Nli",
    "Operator",
    "OrientDocuments",
    "PageRank",
    "PickCandidates",
    "PickCoreClasses",
    "PickKeywords",
    "PlaceSpheres",
    "Preparation",
    "Prepare",
    "Pretrain",
    "Propagate",
    "PseudoLabels",
    "Reject",
    "Relevance",
    "Remember",
    "Retrieve",
    "SelectConfident",
    "SelfTrain",
    "Sharpen",
    "Sharpening",
    "Shortlist",
    "Smooth",
    "SplitSenses",
    "Synthesise",
    "TrainGcn",
    "Voter",
    "WeighValues",
    "WordCentroids",
]
