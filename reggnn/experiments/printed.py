"""What the RegGNN paper printed, and our results in the same form."""

import numpy as np
import pandas as pd
from scipy.stats import binomtest, chi2

from reggnn.datasets import reference

TASK = ["cohort", "target"]
ROW = [*TASK, "model", "measure"]

# Figure 3: the three regions with the highest read-out weights.
REGIONS = {
    ("NT", "FIQ"): ("Frontal_Sup_L", "Frontal_Sup_Medial_R", "Cerebelum_6_R"),
    ("NT", "VIQ"): ("Hippocampus_L", "Heschl_L", "Cuneus_L"),
    ("ASD", "FIQ"): ("Insula_L", "Calcarine_L", "Pallidum_R"),
    ("ASD", "VIQ"): ("Frontal_Sup_Medial_L", "Occipital_Mid_L", "Cuneus_L"),
}
# The p of each model's best measure against no selection, for the tasks in the order above.
P_VALUES = {
    "cpm": ("", "", "0.87", "0.15"),
    "pna-s": ("< 0.01", "0.11", "< 0.05", "< 0.01"),
    "pna-v": ("< 0.05", "0.21", "0.11", "< 0.01"),
    "reggnn": ("0.98", "< 0.05", "0.64", ""),
}
LAST_DIGIT = 5.01e-4  # what rounding to three decimals can hide
NOISE = 3  # SDs between runs, within which a printed row could be one more run
OWN_NOISE = 3  # runs that a row needs to be judged by its own SD
AGREEMENTS = ("exact", "within noise", "beyond noise", "not rerun")


def _population_sd(errors: pd.Series) -> float:
    return errors.std(ddof=0) if errors.count() > 1 else np.nan


def over_k(rows: pd.DataFrame, by: list[str] = ROW) -> pd.DataFrame:
    """Errors for each k, in the form of Tables 2 and 3.

    Gives their mean (``mae``, ``rmse``), ``_std``, ``_min`` and ``_max`` over k. The SD is the
    population's, as in the paper. A row without selection has one error, and no SD.
    """
    summaries = ["mean", ("std", _population_sd), "min", "max"]
    table = rows.groupby(by, sort=False)[["mae", "rmse"]].agg(summaries)
    table.columns = [f"{error}_{how}".removesuffix("_mean") for error, how in table.columns]
    return table


def printed_table() -> pd.DataFrame:
    """Tables 2 and 3 as they were printed, with the columns of `over_k`."""
    return reference.read("paper-tables").set_index(ROW)


def _typical(variances: pd.Series) -> float:
    """A variance from the median of several, each of two runs. One wild row does not raise it."""
    return variances.median() / chi2.median(1)


def _noise(runs: pd.DataFrame, strict: bool) -> pd.DataFrame:
    """Each row's ``mean`` MAE and its ``sd`` between runs.

    With few runs, a row has its family's SD. A model's rows without selection are a family apart:
    they average 3 fits and not 42, and so move much more.
    """
    rows = runs.groupby(ROW)["mae"].agg(["mean", "var", "count"])
    few = rows[rows["count"] < OWN_NOISE]
    selects = few.index.get_level_values("measure") != "none"
    pooled = few.groupby(["model", selects])["var"].transform(_typical if strict else "mean")
    variance = rows["var"].where(rows["count"] >= OWN_NOISE, pooled)
    return pd.DataFrame({"mean": rows["mean"], "sd": variance**0.5})


def agreement(runs: pd.DataFrame, strict: bool = False) -> pd.DataFrame:
    """How each printed row agrees with one variant's `runs`, from the ``authors`` experiment.

    It is ``exact`` if the first run gives every printed digit. Otherwise its ``z``, the printed MAE
    less the ``mean`` of the runs over their ``sd``, puts it within noise or beyond. A row that the
    runs lack is ``not rerun``. With `strict`, a family's noise is that of its median row.
    """
    printed = printed_table()
    first = runs.query("run == 1").set_index(ROW).reindex_like(printed)
    exact = (first - printed).abs().max(axis=1) <= LAST_DIGIT
    table = _noise(runs, strict).reindex(printed.index)
    z = (printed["mae"] - table["mean"]) / table["sd"].where(table["sd"] > LAST_DIGIT)
    found = np.select(
        [exact, z.abs() <= NOISE, table["mean"].notna()], AGREEMENTS[:3], AGREEMENTS[3]
    )
    return table.assign(printed=printed["mae"], z=z, agreement=pd.Categorical(found, AGREEMENTS))


def region_weights(readouts: pd.DataFrame, kind: str = "signed") -> pd.DataFrame:
    """An experiment's ``readouts`` with a column a region, by cohort, target, seed and fold."""
    own = readouts[readouts["weights"] == kind].set_index([*TASK, "seed", "fold"])
    return own.drop(columns=["measure", "weights"]).rename(columns=int).sort_index()


def region_claims(weights: pd.DataFrame) -> pd.DataFrame:
    """How often the top three regions are those that the paper points to, and how often by chance.

    `weights` has a column for each AAL region, and a row for each task and seed. ``p`` is that of a
    one-sided binomial test.
    """
    names = reference.aal()["name"]
    top = (weights.rank(axis=1, ascending=False, method="first") <= 3).to_numpy()
    claimed = {
        "Figure 3's regions": [names.isin(REGIONS[row[:2]]) for row in weights.index],
        "the left hemisphere": names.str.endswith("_L"),
        "the middle frontal gyrus": names.isin(["Frontal_Mid_L", "Frontal_Mid_R"]),
    }
    lines = {}
    for name, regions in claimed.items():
        hits, of, chance = (top & np.array(regions)).sum(), top.sum(), np.mean(regions)
        p = binomtest(hits, of, chance, alternative="greater").pvalue
        lines[name] = {"hits": hits, "of": of, "by chance": of * chance, "p": p}
    return pd.DataFrame.from_dict(lines, orient="index")
