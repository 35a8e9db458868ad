"""Operators: the steps that methods are made of."""

from hetnet.graph.keys import LINK_EDGES as LINK_EDGES, METADATA_EDGES as METADATA_EDGES
from hetnet.ops.base import Operator as Operator, Preparation as Preparation, Prepare as Prepare
from hetnet.ops.cluster.cluster_names import NameClusters as NameClusters
from hetnet.ops.cluster.clusters import Cluster as Cluster
from hetnet.ops.cluster.coverage import GaugeCoverage as GaugeCoverage
from hetnet.ops.cluster.facets import RemoveFacets as RemoveFacets
from hetnet.ops.embed.contexts import AverageContexts as AverageContexts
from hetnet.ops.embed.encode import Encode as Encode, Enrich as Enrich
from hetnet.ops.embed.features import JoinFeatures as JoinFeatures
from hetnet.ops.embed.initialisation import LoadWordVectors as LoadWordVectors
from hetnet.ops.embed.languages import EncodeForeign as EncodeForeign
from hetnet.ops.embed.names import ReadNames as ReadNames
from hetnet.ops.embed.nodes import EmbedNodes as EmbedNodes
from hetnet.ops.embed.orient import OrientDocuments as OrientDocuments
from hetnet.ops.embed.sources import MixSources as MixSources
from hetnet.ops.embed.walks import EmbedWalks as EmbedWalks
from hetnet.ops.embed.working_vectors import Centre as Centre, Propagate as Propagate
from hetnet.ops.finish.confidence import Calibrate as Calibrate
from hetnet.ops.finish.decode import Decode as Decode
from hetnet.ops.finish.diagnose import Diagnose as Diagnose
from hetnet.ops.finish.fit import GaugeFit as GaugeFit, GaugeRelevance as GaugeRelevance, Reject as Reject
from hetnet.ops.finish.remember import Remember as Remember
from hetnet.ops.finish.topics import MixTopics as MixTopics
from hetnet.ops.link.follow import FollowMetapaths as FollowMetapaths
from hetnet.ops.link.metadata_weights import WeighValues as WeighValues
from hetnet.ops.link.metapath import LinkMetapath as LinkMetapath
from hetnet.ops.link.neighbours import LinkNeighbours as LinkNeighbours
from hetnet.ops.link.ordered import OrderValues as OrderValues
from hetnet.ops.link.pagerank import PageRank as PageRank
from hetnet.ops.link.phrases import MinePhrases as MinePhrases
from hetnet.ops.link.senses import SplitSenses as SplitSenses
from hetnet.ops.link.words import LinkWords as LinkWords
from hetnet.ops.score.candidates import PickCandidates as PickCandidates
from hetnet.ops.score.examples import MatchExamples as MatchExamples
from hetnet.ops.score.first_scores import MatchNames as MatchNames, Smooth as Smooth
from hetnet.ops.score.labellers import WeighLabellers as WeighLabellers
from hetnet.ops.score.prototypes import MatchPrototypes as MatchPrototypes, Retrieve as Retrieve
from hetnet.ops.score.rest import MatchRest as MatchRest
from hetnet.ops.self_train.self_train import SelfTrain as SelfTrain
from hetnet.ops.self_train.voters import Discriminant as Discriminant, Voter as Voter, WordCentroids as WordCentroids
from hetnet.ops.supervise.category_vocabulary import (
    BuildVocabularies as BuildVocabularies,
    FindIndicators as FindIndicators,
)
from hetnet.ops.supervise.grow_classes import GrowClasses as GrowClasses
from hetnet.ops.supervise.keywords import ExpandKeywords as ExpandKeywords, PickKeywords as PickKeywords
from hetnet.ops.supervise.pseudo_documents import (
    FitSpheres as FitSpheres,
    PlaceSpheres as PlaceSpheres,
    Synthesise as Synthesise,
)
from hetnet.ops.supervise.pseudo_labels import PickCoreClasses as PickCoreClasses, SelectConfident as SelectConfident
from hetnet.ops.supervise.relevance import Cosine as Cosine, Nli as Nli, Relevance as Relevance, Shortlist as Shortlist
from hetnet.ops.supervise.taxonomy_search import Explore as Explore
from hetnet.ops.teach.ask import Ask as Ask
from hetnet.ops.teach.describe import Describe as Describe
from hetnet.ops.train.bootstrap import Bootstrap as Bootstrap
from hetnet.ops.train.co_training import CoTraining as CoTraining
from hetnet.ops.train.fine_tune import FineTune as FineTune, Lesson as Lesson
from hetnet.ops.train.gcn import TrainGcn as TrainGcn
from hetnet.ops.train.gnn import TrainGnn as TrainGnn
from hetnet.ops.train.join_tokens import JoinTokens as JoinTokens
from hetnet.ops.train.lessons import (
    MaskedCategories as MaskedCategories,
    PseudoLabels as PseudoLabels,
    Sharpening as Sharpening,
)
from hetnet.ops.train.multi_label_lessons import (
    CoreClasses as CoreClasses,
    MultiLabelSharpening as MultiLabelSharpening,
)
from hetnet.ops.train.text_classifier import Classify as Classify, Pretrain as Pretrain, Sharpen as Sharpen

__all__ = sorted(name for name, value in globals().items() if isinstance(value, type))
