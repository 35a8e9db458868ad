"""Operators: the steps that methods are made of."""

from hetnet.graph.keys import LINK_EDGES as LINK_EDGES
from hetnet.graph.keys import METADATA_EDGES as METADATA_EDGES
from hetnet.ops.base import Operator, Preparation, Prepare
from hetnet.ops.embed.centre import Centre
from hetnet.ops.embed.contexts import AverageContexts
from hetnet.ops.embed.encode import Encode
from hetnet.ops.embed.enrich import Enrich
from hetnet.ops.embed.nodes import EmbedNodes
from hetnet.ops.embed.orient import OrientDocuments
from hetnet.ops.embed.propagate import Propagate
from hetnet.ops.embed.walks import EmbedWalks
from hetnet.ops.embed.word_vectors import LoadWordVectors
from hetnet.ops.finish.calibrate import Calibrate
from hetnet.ops.finish.decode import Decode
from hetnet.ops.finish.diagnose import Diagnose
from hetnet.ops.finish.reject import GaugeFit, Reject
from hetnet.ops.finish.remember import Remember
from hetnet.ops.link.metadata_weights import WeighValues
from hetnet.ops.link.metapath import LinkMetapath
from hetnet.ops.link.neighbours import LinkNeighbours
from hetnet.ops.link.pagerank import PageRank
from hetnet.ops.link.phrases import MinePhrases
from hetnet.ops.link.senses import SplitSenses
from hetnet.ops.link.words import LinkWords
from hetnet.ops.score.candidates import PickCandidates
from hetnet.ops.score.examples import MatchExamples
from hetnet.ops.score.names import MatchNames
from hetnet.ops.score.prototypes import MatchPrototypes
from hetnet.ops.score.retrieve import Retrieve
from hetnet.ops.score.smooth import Smooth
from hetnet.ops.self_train.self_train import SelfTrain
from hetnet.ops.self_train.voters import Discriminant, Voter
from hetnet.ops.self_train.word_centroids import WordCentroids
from hetnet.ops.supervise.category_vocabulary import BuildVocabularies, FindIndicators
from hetnet.ops.supervise.explore import Explore
from hetnet.ops.supervise.grow_classes import GrowClasses
from hetnet.ops.supervise.keywords import ExpandKeywords, PickKeywords
from hetnet.ops.supervise.pseudo_labels import PickCoreClasses, SelectConfident
from hetnet.ops.supervise.relevance import Cosine, Nli, Relevance, Shortlist
from hetnet.ops.supervise.spheres import FitSpheres, PlaceSpheres
from hetnet.ops.supervise.synthesise import Synthesise
from hetnet.ops.train.bootstrap import Bootstrap
from hetnet.ops.train.co_training import CoTraining
from hetnet.ops.train.fine_tune import FineTune, Lesson
from hetnet.ops.train.gcn import TrainGcn
from hetnet.ops.train.join_tokens import JoinTokens
from hetnet.ops.train.lessons import MaskedCategories, PseudoLabels, Sharpening
from hetnet.ops.train.multi_label_lessons import CoreClasses, MultiLabelSharpening
from hetnet.ops.train.text_classifier import Classify, Pretrain, Sharpen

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
