"""Check an audit's promises by simulation: Auto is fitted once from class names, and gold labels answer each sheet.

python -m benchmarks.accuracy.audit CORPORA [CORPUS ...] [--audits 500] [--count 200]

Figures are percentages, and the truth is measured on all documents.

- Intervals: how often each kind holds the truth, on the mean over the classes and for the worst class. `width` is that
  of the shares' intervals over that of the sample's own exact interval, `widest` the same for the worst class, and
  `wilson` the mean against the sample's Wilson interval. `exact` is the accuracy interval's coverage over all possible
  samples, of which `accuracy` is a noisy estimate.
- Thresholds: how often one is `found`, how often the promise is `kept` (as it is without a threshold), the mean
  `coverage` of those found, and the `best` coverage that all gold labels would allow.
- Trends: 12 periods of 500 documents are drawn, with steady shares or with one class growing to three times its odds.
  `held` is how often an interval holds the true share, `grown` the same for the growing class, and `unaudited` the
  same without the correction. `error` is the growing class's mean error in points, and `raw` that without the
  correction. `false` is how often steady shares get any verdict, and `seen` how often the growing class is `rising`.
- Groups: the same for the six commonest values of a real column, `airline` or `language`, and all leaves.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

import hetnet
from benchmarks import tasks
from hetnet.analysis.audit.figures import Population, figures
from hetnet.analysis.audit.intervals import Z, binomial
from hetnet.analysis.label_sets import Rows, lineages
from hetnet.analysis.trends.changes import changes
from hetnet.analysis.trends.correction import Correction
from hetnet.methods.audit.sample import Sample, new_entry, queue
from hetnet.methods.audit.threshold import safe_threshold
from hetnet.methods.audit.verdicts import judge
from hetnet.methods.predictions import rescaled

CORPORA = ["agnews", "20news", "dbpedia14", "twitter_airline", "github_python"]
GROUPS = 6
PRECISIONS = (0.7, 0.8, 0.9, 0.95)
PERIODS, PERIOD_DOCUMENTS, GROWTH = 12, 500, 3


class Simulation:
    """A fitted model, and the truth about it."""

    def __init__(self, task: tasks.Task) -> None:
        graph = task.graph()
        self.model = hetnet.Auto().fit(graph)
        found, self.taxonomy = self.model.predict(graph), graph.taxonomy
        self.gold = [self.taxonomy.indices(labels) for labels in task.docs.labels]
        true, said = Rows.of(self.gold).through(lineages(self.taxonomy)), Rows.of_padded(found.path.numpy())
        own = found.label.numpy() >= 0
        self.true, self.said = (rows.matrix(len(self.taxonomy)).toarray()[own] for rows in (true, said))
        self.right = self.true[np.arange(own.sum()), found.label.numpy()[own]] > 0
        self.confidence, self.population = rescaled(found.confidence.numpy()[own]), Population.of(self.model, len(own))
        self.members = None
        for column in {"airline", "language"}.intersection(task.docs):
            values = task.docs[column].str[0][own]
            self.members = np.array([values == value for value in values.value_counts().index[:GROUPS]], float)

    def audit(self, seed: int, count: int) -> Sample:
        """Draw as `Audit.draw` does, and answer every row."""
        sample: Sample = {"seed": seed, "sizes": [len(self.gold)], "spent": 0.0, "entries": {}}
        rows = queue(self.model, sample)[:count].tolist()
        sample["entries"] = {row: new_entry(str(row)) | {"answer": self.gold[row]} for row in rows}
        self.model.amend(audit_=sample)
        return sample

    def intervals(self, found: list[hetnet.AuditFigures], count: int) -> dict[str, float]:
        """How often the intervals hold the truth, and how wide those of the shares are."""
        both, accuracy = (self.true * self.said).sum(0), self.right.mean()
        with np.errstate(invalid="ignore"):
            truth = {"precision": both / self.said.sum(0), "recall": both / self.true.sum(0)}
        result = {"accuracy": np.mean([low <= accuracy <= high for low, high in (f.accuracy_interval for f in found)])}
        low, high = binomial(possible := np.arange(count + 1), count)
        chances = hypergeom.pmf(possible, len(self.right), self.right.sum(), count)
        result["exact"] = chances @ ((low <= accuracy) & (accuracy <= high))
        for name, value in (truth | {"share": self.true.mean(0)}).items():
            low, high = (np.array([f.per_class[f"{name}_{end}"] for f in found]) for end in ("low", "high"))
            held = ((low <= value) & (value <= high)).mean(0)[~np.isnan(value)]
            result |= {name: held.mean(), f"{name} worst": held.min()}
        hits = np.array([f.per_class["answers"] for f in found])
        width, exact = (high - low).mean(0), np.diff(binomial(hits, count), axis=0)[0].mean(0)
        wilson = 2 * Z * np.sqrt(hits * (count - hits) / count + Z**2 / 4).mean(0) / (count + Z**2)
        ratios = width.sum() / exact.sum(), (width / exact).max(), width.sum() / wilson.sum()
        return result | dict(zip(("width", "widest", "wilson"), ratios, strict=True))

    def thresholds(self, found: list[float | None], precision: float) -> dict[str, float]:
        """How often the thresholds keep their promise, and how much they cover."""
        accepted = [self.confidence >= threshold for threshold in found if threshold is not None]
        broken = sum(self.right[rows].mean() < precision for rows in accepted)
        reached = self.right[np.argsort(-self.confidence)].cumsum() / np.arange(1, len(self.right) + 1)
        return {
            "found": len(accepted) / len(found),
            "kept": 1 - broken / len(found),
            "coverage": np.mean(accepted) if accepted else np.nan,
            "best": (np.flatnonzero(reached >= precision).max(initial=-1) + 1) / len(reached),
        }

    def trend(self, rng: np.random.Generator) -> dict[str, float]:
        """Draw a steady series and a growing one, and judge them under the present audit."""
        leaves = np.array(self.taxonomy.leaves)
        correction, true, said = Correction.of(self.model, leaves), self.true[:, leaves], self.said[:, leaves]
        grown, totals = rng.choice(np.flatnonzero(true.any(0))), np.full(PERIODS, PERIOD_DOCUMENTS)
        verdicts = []
        for growth in (1, GROWTH):
            weights = np.where(true[:, grown], np.linspace(1, growth, PERIODS)[:, None], 1)
            weights /= weights.sum(1, keepdims=True)
            counts = np.array([said[rng.choice(len(said), PERIOD_DOCUMENTS, p=p)].sum(0) for p in weights], np.int64)
            verdicts.append(changes(counts, totals, correction, len(leaves))[1])
        truth, (share, low, high) = weights @ true, correction.shares(counts, totals[:, None])
        held, raw = (low <= truth) & (truth <= high), binomial(counts, PERIOD_DOCUMENTS)
        return {
            "held": held.mean(),
            "grown": held[:, grown].mean(),
            "unaudited": ((raw[0] <= truth) & (truth <= raw[1])).mean(),
            "error": abs(share - truth)[:, grown].mean(),
            "raw": abs(counts / PERIOD_DOCUMENTS - truth)[:, grown].mean(),
            "false": (verdicts[0] != "no clear change").any(),
            "seen": verdicts[1][grown] == "rising",
        }

    def groups(self, members: np.ndarray) -> dict[str, float]:
        """Judge the shares in groups of documents under the present audit."""
        leaves, totals = np.array(self.taxonomy.leaves), members.sum(1, keepdims=True)
        counts, truth = members @ self.said[:, leaves], members @ self.true[:, leaves] / totals
        share, *corrected = Correction.of(self.model, leaves).shares(counts, totals, counts / totals)
        held = (((low <= truth) & (truth <= high)).mean() for low, high in (corrected, binomial(counts, totals)))
        errors = (abs(estimate - truth).mean() for estimate in (share, counts / totals))
        return dict(zip(("held", "unaudited", "error", "raw"), (*held, *errors), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="a folder with a subfolder for each corpus")
    parser.add_argument("names", nargs="*", default=CORPORA, metavar="CORPUS", help="by default five")
    parser.add_argument("--audits", type=int, default=500, help="simulated audits of each corpus")
    parser.add_argument("--count", type=int, default=200, help="answers in each")
    args = parser.parse_args()
    logging.getLogger("hetnet").setLevel(logging.ERROR)
    tables: dict[str, dict] = {"Intervals": {}, "Thresholds": {}, "Trends": {}, "Groups": {}}
    for name in args.names:
        run, rng = Simulation(tasks.load(args.corpora / name)), np.random.default_rng(0)
        found, thresholds, trends, groups = [], {precision: [] for precision in PRECISIONS}, [], []
        for seed in range(args.audits):
            verdicts = judge(run.model, run.audit(seed, args.count))
            found.append(figures(verdicts, run.population, run.taxonomy, 0.9, None))
            for precision, some in thresholds.items():
                some.append(safe_threshold(rescaled(verdicts.confidence), verdicts.right, precision))
            trends.append(run.trend(rng))
            groups += [] if run.members is None else [run.groups(run.members)]
        tables["Intervals"][name] = run.intervals(found, args.count)
        tables["Thresholds"] |= {(name, p): run.thresholds(some, p) for p, some in thresholds.items()}
        tables["Trends"][name] = pd.DataFrame(trends).mean()
        tables["Groups"] |= {name: pd.DataFrame(groups).mean()} if groups else {}
    for title, rows in tables.items():
        print(f"\n{title}\n{(100 * pd.DataFrame(rows).T).to_string(float_format='%.1f', na_rep='')}")
