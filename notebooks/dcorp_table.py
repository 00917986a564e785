# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # D-CoRP's table
#
# **Does a graph network predict better behind D-CoRP?**
#
# Table 1 of <cite data-cite="hu2024">Hu et al. (2024)</cite> predicts age with six networks, each
# alone and behind the plug-in, and most of its errors fall. The paper used three cohorts (FCP,
# NKI-Rockland and ADHD-200) in atlases of 177 to 190 regions. The book repeats its design on
# **other people**: ABIDE's controls, in AAL's 116 regions. So we can compare the changes that the
# plug-in brings, but not the errors themselves, and a different outcome does not refute the paper.
#
# The default edition reads results recorded on ABIDE, and the ABIDE edition computes them. You can
# also run this chapter [on your own files](#on-your-own-files), or on the paper's cohorts.

# %% tags=["parameters", "remove-cell"]
data = "simulated"
connectomes = None  # your own files, in place of ABIDE: a folder, a glob or a stack
table = None  # their subject table
target = "age"  # its column to predict
id_column = None  # its column of IDs, where the name does not give it away
kind = None  # what the files hold, where an error asks for it
paper_cohort = None  # FCP, NKI or ADHD-200, if your files are that cohort
trainings = "authors,ours"  # also: uncapped
backbones = None  # such as "gcn,topk"; by default all
epochs = None  # in place of each training's own
folds = None  # likewise
device = "cpu"  # or cuda
jobs = None  # workers; by default as many as cores and memory allow
out = "dcorp-table"  # the folder that keeps the work, so that it resumes

# %% [markdown]
# We train every network in two ways. [The differences](../book/differences.md#d-corp) are listed in
# full.
#
# - *authors*: the released code's networks, plug-in and training, for 200 epochs and by default
#   in ten folds. Nothing is carried from one fold to the next.
# - *ours*: the library's defaults, for at most 30 epochs and in five folds. They were chosen on
#   simulated cohorts and on ABIDE's autistic group.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from scipy.stats import false_discovery_control

from reggnn import experiments, load_cohort, plotting
from reggnn.experiments import dcorp, dcorp_printed
from reggnn.experiments.dcorp_tables import NAMES, tabulate

plotting.use_style()
printed = dcorp_printed.printed_table()
if connectomes or table or paper_cohort:
    files = {"connectomes": connectomes, "table": table, "id_column": id_column}
    cohort = load_cohort(**files, kind=kind)
    shown = [dcorp_printed.paper_name(paper_cohort, cohort)] if paper_cohort else []
    part = {"trainings": trainings, "backbones": backbones}
    options = {"epochs": epochs, "folds": folds, "device": device, "jobs": jobs}
    tables = tabulate(dcorp.run_table(Path(out), cohort, target, **part, **options))
    source = f"{target} in {cohort.name}"
else:
    tables = experiments.load("dcorp", data)
    tables["studies"] = tables["studies"].query("training != 'uncapped'")
    shown = list(dcorp_printed.REGIONS)
    source = "age in years, ABIDE controls"
    source += "" if data == "abide" else ", recorded"

# %% tags=["hide-input"]
studies = tables["studies"]
ways = list(studies["training"].unique())
networks = [name for name in NAMES if name in set(studies["backbone"])]
by_fold, tests, rows = (
    tables[name].query("training in @ways") for name in ("folds", "tests", "rows")
)
ours = dcorp_printed.as_printed(by_fold)
ours["r_within"] = rows.set_index(["training", "backbone", "plugin"])["r_within"]
printed = printed[printed.index.isin(shown, level="source")]
n = by_fold.query("training == @ways[0] and backbone == 'mean'")["n"].sum()
fold_counts = by_fold.groupby("training")["fold"].nunique()
said = [f"There are {n} subjects ({source})."]
for way, own in studies.groupby("training", sort=False):
    count, whole = fold_counts[way], len(dcorp.TRAININGS[way].backbones)
    said.append(
        f"Under *{way}* these results hold **{len(own)} of the {whole} backbones, "
        f"in {count} folds**, trained on {' and '.join(own['hardware'].unique())}."
    )
Markdown(" ".join(said))

# %% [markdown]
# ## The networks
#
# Four networks pass messages between regions: GCN
# <cite data-cite="kipf2017">(Kipf and Welling, 2017)</cite>, GAT
# <cite data-cite="velickovic2018">(Veličković et al., 2018)</cite>, GIN
# <cite data-cite="xu2019">(Xu et al., 2019)</cite> and GraphSAGE
# <cite data-cite="hamilton2017">(Hamilton et al., 2017)</cite>. Two also shrink the graph:
# DiffPool <cite data-cite="ying2018">(Ying et al., 2018)</cite> merges regions, and TopK
# <cite data-cite="gao2019">(Gao and Ji, 2019)</cite> drops them. Our training adds
# [RegGNN's network](reggnn_model.ipynb), which joins the two papers.
#
# | Plug-in | What stands before the network |
# | --- | --- |
# | none | Nothing. |
# | single | D-CoRP, [before the first block](dcorp_plugin.ipynb). |
# | full | The same before each of the two blocks. |
# | gaussian | As single, with [the Gaussian objective](dcorp_bound.ipynb) for the Efficient one. |
# | random | A mask that learns nothing. |
#
# The last two rows are ours alone, and the last is a control. Dropping edges at random also
# regularises a network and weakens its smoothing, so only a gain over that row shows that
# *choosing* the edges helped. Its mask is as dense as single's was in the same fold. The released
# code has only the Gaussian objective, so under *authors* single and full use it, although the
# printed table is of the Efficient one.


# %% tags=["hide-input"]
def cells(errors, measure):
    pairs = errors[[measure, f"{measure}_sd"]].dropna()
    return pairs.apply(lambda pair: "{:.2f} ± {:.2f}".format(*pair), axis=1)


def side_by_side(columns):
    order = pd.MultiIndex.from_product([NAMES, dcorp.TRAININGS["ours"].plugins])
    joined = pd.concat(columns, axis=1).reindex(order).dropna(how="all")
    return joined.fillna("").rename(NAMES, level=0)


if shown:
    columns = {name: cells(printed.loc[name], "mae") for name in shown}
    fcp = dcorp_printed.fcp_baseline()
    display(Markdown("## What the paper printed"))
    display(side_by_side(columns).add_suffix(" MAE (years)"))
    remark = "Each cell is a mean ± SD over folds. An empty one is illegible to us."
    if "FCP" in shown:
        remark += (
            " The paper has no row for a baseline. Predicting the mean age of "
            f"FCP's {fcp['n']:,.0f} subjects gives an MAE of **{fcp['mae']:.2f}** "
            f"years and an RMSE of {fcp['rmse']:.2f}. The lowest printed for FCP "
            f"are **{printed['mae']['FCP'].min():.2f}** and "
            f"{printed['rmse']['FCP'].min():.2f}. The released code drops "
            "matrices of another size, so these may not be quite the same people."
        )
        printed.loc["FCP", "mean", "none"] = fcp
    display(Markdown(remark))

# %% [markdown]
# ## What we find
#
# Each error is the mean ± standard deviation over the folds. Where the folds mix sites that recruit
# different people, as ABIDE's do, *site alone* is the baseline to beat. The column *r* is
# [the correlation of predicted and real scores within a site](../book/study.md#tests), which owes
# nothing to recognising it. Ridge regression sees the same connectomes as the networks.

# %% tags=["hide-input"]
columns = {}
for way in ways:
    columns[way, "MAE"] = cells(ours.loc[way], "mae")
    columns[way, "RMSE"] = cells(ours.loc[way], "rmse")
    columns[way, "r"] = ours["r_within"][way].dropna().map("{:.2f}".format)
side_by_side(columns)

# %% tags=["hide-input"]
styles = {
    "none": (plotting.BLUE, "o"),
    "single": (plotting.ORANGE, "s"),
    "full": (plotting.RED, "D"),
    "gaussian": (plotting.GREEN, "^"),
    "random": (plotting.GREY, "X"),
}
lines = {"mean": "--", "site": ":", "ridge": "-"}
labels = [NAMES[name] for name in networks]
size = (7, 1 + 2.3 * len(ways))
figure, axes = plt.subplots(len(ways), figsize=size, sharex=True, squeeze=False)
for ax, way in zip(axes[:, 0], ways, strict=True):
    for plugin, own in ours.loc[way].groupby("plugin", sort=False):
        own = own.droplevel("plugin").reindex(networks)
        (colour, marker), i = styles[plugin], list(styles).index(plugin)
        where = np.arange(len(networks)) + 0.14 * (i - 2)
        look = {"fmt": marker, "color": colour, "lw": 1, "ms": 5, "label": plugin}
        ax.errorbar(where, own["mae"], own["mae_sd"], **look)
    for name in ours.loc[way].index.unique("backbone").intersection(list(lines)):
        level = ours.loc[(way, name, "none"), "mae"]
        ax.axhline(level, color=plotting.GREY, ls=lines[name], label=NAMES[name])
    ax.set_xticks(range(len(networks)), labels)
    ax.set(ylabel="Mean absolute error", title=f"Training: {way}")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
plotting.show(
    f"Errors of each network ({source}). Bars are one SD over the folds.",
    alt="Groups of dots with error bars, and lines for the baselines and for ridge.",
)

# %% [markdown]
# ## From None to Single and Full
#
# The paper's evidence is the change in error when the plug-in is added. Below the line it helps.

# %% tags=["hide-input"]
both = pd.concat([printed, ours])
changes = 100 * dcorp_printed.changes(both)
marks = {"FCP": "o", "NKI": "s", "ADHD-200": "^"}
colours = dict(zip(dcorp.TRAININGS, plotting.PALETTE, strict=False))
sources, six = changes.index.unique("source"), dcorp.TRAININGS["authors"].backbones
figure, axes = plt.subplots(2, figsize=(7, 5.2), sharex=True, sharey=True)
for ax, plugin in zip(axes, changes, strict=True):
    for i, name in enumerate(sources):
        where = np.arange(len(six)) + 0.13 * (i - (len(sources) - 1) / 2)
        change = changes.loc[name, plugin].reindex(six)
        if name in shown:
            look = {"color": plotting.GREY, "mfc": "white"}
            ax.plot(where, change, marks[name], label=f"{name}, printed", **look)
        else:
            ax.plot(where, change, "D", color=colours[name], label=name)
    ax.axhline(0, color=plotting.GREY, linestyle="--")
    for left in range(1, len(six), 2):
        ax.axvspan(left - 0.5, left + 0.5, color="0.95", lw=0, zorder=0)
    ax.set_xticks(range(len(six)), [NAMES[name] for name in six])
    ax.set(ylabel="Change in MAE (%)", title=f"From None to {plugin.title()}")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)
plotting.show(
    f"The plug-in's effect on each backbone. Filled marks are ours ({source}).",
    alt="Two panels of marks about a dashed line at zero, in a group a backbone.",
)

# %% [markdown]
# We count the comparisons in which each claim holds. The first four are what the paper's table is
# there to show: that the plug-in makes any backbone more accurate, and steadier from fold to fold.

# %% tags=["hide-input"]
claims = dcorp_printed.claims(both)
claims.rename(columns={name: f"{name}, printed" for name in shown})

# %% tags=["hide-input"]
if paper_cohort and "authors" in ways:
    check = dcorp_printed.distances(printed.loc[shown[0]], ours.loc["authors"])
    columns = {
        "printed MAE": cells(printed.loc[shown[0]], "mae"),
        "our MAE": cells(ours.loc["authors"], "mae"),
        "gap (standard errors)": check.map("{:+.1f}".format),
    }
    display(Markdown(f"## Checking the table on {shown[0]}"))
    display(side_by_side(columns).query("`gap (standard errors)` != ''"))
    close = (check.abs() <= 3).sum()
    display(Markdown(f"{close} of {len(check)} rows lie within 3 standard errors."))

# %% [markdown]
# ## Which differences are real?
#
# Folds differ in difficulty, which widens every bar above. A paired test removes that by comparing
# two models on the same subjects. Ours allows for the overlap of the training sets
# <cite data-cite="nadeau2003">(Nadeau and Bengio, 2003)</cite>. We compare each plug-in with its
# bare network, and the learned mask with the one that learns nothing.

# %% tags=["hide-input"]
paired = tests[tests["against"].isin(["none", "random"])].dropna().copy()
p_values = paired.groupby(["training", "of"])["p"]
paired["q"] = p_values.transform(false_discovery_control)
paired["better"] = np.where(paired["of"] == "mae", -1, 1) * paired["difference"] > 0
titles = {"none": "against no plug-in", "random": "single against random"}
trained = studies.groupby("training", sort=False)["backbone"].agg(list)
heights = [0.5 + 0.4 * len(each) for each in trained]
layout = {"height_ratios": heights, "sharey": "row", "squeeze": False}
size = 7, 0.4 + sum(heights) + 0.6 * len(ways)
figure, axes = plt.subplots(len(ways), 2, figsize=size, **layout)
groups = paired.query("of == 'mae'").groupby(["training", "against", "plugin"])
marks = {}
for (way, against, plugin), own in groups:
    ax = axes[ways.index(way), list(titles).index(against)]
    (colour, marker), i = styles[plugin], list(styles).index(plugin)
    where = own["backbone"].map(trained[way].index) + 0.18 * (i - 2.5)
    ax.hlines(where, own["low"], own["high"], color=colour, lw=1)
    (marks[plugin],) = ax.plot(own["difference"], where, marker, color=colour, ms=4)
    ax.axvline(0, color=plotting.GREY, linestyle="--")
    ax.set(xlabel="Change in MAE", title=f"{way}: {titles[against]}")
    ax.set_yticks(range(len(trained[way])), [NAMES[name] for name in trained[way]])
    ax.set_ylim(len(trained[way]) - 0.5, -0.5)
for ax in axes.flat:
    ax.set_visible(ax.has_data())
figure.legend(marks.values(), marks, loc="outside upper center", ncols=4)
plotting.show(
    f"Paired differences with 95% intervals ({source}). Left is better.",
    alt="Panels of horizontal intervals about a line at zero, in a group a network.",
)

# %% [markdown]
# We test the differences in *r* too. With so many comparisons, one may pass $p < 0.05$ by luck. The
# $q$ below is the $p$ adjusted for the false discovery rate over all those of its training and
# measure. We list the eight with the smallest $p$.

# %% tags=["hide-input"]
paired = paired.replace({"backbone": NAMES})
keys = ["training", "backbone", "plugin", "against", "of"]
paired.nsmallest(8, "p").set_index(keys)[["difference", "p", "q"]].round(3)

# %% [markdown]
# ## On your own files
#
# Papermill runs this chapter on [any cohort that the library reads](../book/inputs.md). Each
# backbone is a study in the folder `out`, so an interrupted run resumes, and you can add backbones
# later. The paper's figures are then left out.
#
# ```sh
# papermill notebooks/dcorp_table.ipynb mine.ipynb \
#     -p connectomes scans -p table subjects.csv -p target age \
#     -p backbones gcn,topk -p trainings authors -p out dcorp-table
# ```
#
# The paper's cohorts are in the USC Multimodal Connectivity Database. If you have one, name it with
# `paper_cohort` (FCP, NKI or ADHD-200), and each row is checked against the printed one. For
# ADHD-200, keep only the typically developing children in the table.
#
# ```sh
# papermill notebooks/dcorp_table.ipynb fcp.ipynb \
#     -p connectomes fcp -p table fcp.csv -p target upload_data.age_range_min \
#     -p paper_cohort FCP -p trainings authors -p device cuda
# ```
#
# The other parameters are `id_column`, `kind`, `epochs`, `folds` and `jobs`, as in
# [a study](../book/cli.md). On 500 subjects, one fit of the authors' training takes up to a few
# minutes of a core, and the whole table has 180 of them. For ABIDE,
# `python -m reggnn.experiments dcorp --backbones all` records them, on a GPU if there is one.
#
# ## Exercise
#
# Suppose that a network's MAE falls from 15 to 11 years behind a plug-in. What else must you know
# to conclude that it found the right edges?
#
# <details>
# <summary>Solution</summary>
#
# First, the training mean's MAE. If that is 11 too, the bare network was failing, and the plug-in
# has only stopped it from doing harm. Second, the error with a mask that learns nothing. Third,
# whether the difference exceeds its uncertainty, on the same subjects.
# [The next chapter](dcorp_training.ipynb) looks at how these networks fail.
#
# </details>
#
# ## Verdict


# %% tags=["hide-input"]
def listed(found):
    names = found["backbone"] + " (" + found["plugin"] + ")"
    return ", ".join(names.unique()) or "no network"


def verdict(way):
    mae, clear = ours["mae"][way], paired.query("training == @way and q < 0.05")
    learned = "training == @way and against == 'none' and plugin != 'random'"
    errors = paired.query(f"{learned} and of == 'mae'")
    helps = clear.query(f"{learned} and better")
    harms = clear.query(f"{learned} and not better")
    own = mae[mae.index.isin(networks, level="backbone")]
    bare, (best, plugin) = own.xs("none", level="plugin"), own.idxmin()
    no_brain = mae[mae.index.isin(["mean", "median", "site"], level="backbone")]
    headline = "gives no clear gain"
    if len(helps):
        headline = f"helps {helps['backbone'].nunique()} of {len(bare)} networks"
    text = (
        f"**Under *{way}*, D-CoRP {headline}** ({source}; {fold_counts[way]} "
        f"folds). Alone, the {len(bare)} backbones err by {bare.min():.2f} to "
        f"{bare.max():.2f}. The plug-in lowers the MAE in "
        f"{errors['better'].sum()} of {len(errors)} comparisons, with a median "
        f"change of {errors['difference'].median():+.2f}. At $q < 0.05$ in MAE or "
        f"in r, it helps {listed(helps)} and harms {listed(harms)}. "
    )
    if "random" in own.index.unique("plugin"):
        chosen = clear.query("against == 'random' and better")
        blind = clear.query("plugin == 'random' and better")
        text += (
            f"The mask that learns nothing helps {listed(blind)}, and the learned "
            f"one beats it for {listed(chosen)}. "
        )
    return text + (
        f"The best row, {NAMES[best]} ({plugin}), errs by {own.min():.2f}, "
        f"against **{no_brain.min():.2f} for {NAMES[no_brain.idxmin()[0]]}** and "
        f"{mae['ridge', 'none']:.2f} for ridge regression."
    )


Markdown("\n\n".join(map(verdict, ways)))
