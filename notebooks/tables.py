# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables 2 and 3
#
# **Do the paper's results come out again, and what do they show?**
#
# <cite data-cite="hanik2022">Hanik et al. (2022)</cite> predict two scores, full-scale and verbal
# IQ, in two cohorts, neurotypical (NT) and autistic (ASD). For each of these four tasks they train
# four models in three folds: on everyone, and on $k = 2, \dots, 15$ subjects selected by each of
# eight measures. That makes 144 rows, from 5,424 fits.
#
# A measure says [how two connectomes differ](features.ipynb):
#
# | Measure | Meaning |
# | --- | --- |
# | `none` | No selection: the model trains on everyone. |
# | `a` | The absolute difference of the correlations. It alone uses no Riemannian geometry. |
# | `g` | The geodesic distance. |
# | `tm` | The whole tangent matrix from one connectome to the other. |
# | `dc`, `ec`, `cc` | That matrix's degree, eigenvector or closeness centrality. |
# | `cnu`, `cns` | The three centralities joined, unscaled or scaled. |
#
# We run the experiment in three ways, which [differ in small things](../book/differences.md):
#
# | Name | What it follows |
# | --- | --- |
# | **authors** | The authors' released code. This is `--protocol authors`. |
# | **fitted** | The same, with changes that we chose *because they fit the print*. |
# | **paper** | The paper's text. This is `--protocol paper`. |
#
# Both editions of the book show [the paper's own subjects](../book/subjects.md) here. The simulated
# edition reads a record of the results. The ABIDE edition computes the **paper** grid, and one run
# of CPM and RegGNN under the other two. It takes the rest from the record, which
# `python -m reggnn.experiments authors` makes; `--device cuda` uses a GPU.
#
# To run the experiment on your own cohort, give papermill your files. It resumes if you stop it.
# The parts that compare with the print are then left empty.
#
# ```sh
# papermill notebooks/tables.ipynb my-tables.ipynb \
#     -p connectomes scans -p table subjects.csv -p target IQ
# ```

# %% tags=["parameters", "remove-cell"]
data = "simulated"  # the book's edition
# Your own files, as in load_cohort, or a cohort's name
connectomes = None
table = None
id_column = None
atlas = None
kind = None
cohort = None
# The columns to predict, with commas
target = None
# paper (the default) or authors
protocol = None
# As in evaluate
k = None
epochs = None
device = None
# The folder in which the work is kept and resumed; for your own files, runs
out = None

# %% tags=["hide-input"]
from html import escape
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import HTML, Markdown, display
from scipy.special import stdtr

from reggnn import experiments, load_cohort, plotting
from reggnn.experiments import printed
from reggnn.experiments.headline import plot_reproduction
from reggnn.experiments.printed import ROW, TASK

plotting.use_style()
pd.set_option("display.max_colwidth", None)
models = {"cpm": "CPM", "pna-s": "PNA-S", "pna-v": "PNA-V", "reggnn": "RegGNN"}
baselines = {"mean": "Training mean", "site": "Site alone"}

files = {"connectomes": connectomes, "table": table, "id_column": id_column}
files |= {"atlas": atlas, "kind": kind, "cohort": cohort}
options = {"protocol": protocol, "k": k, "epochs": epochs}
published = not any([*files.values(), *options.values()])
if any(files.values()):
    options["cohort"], out = load_cohort(**files), out or "runs"
options |= {"target": target, "device": device, "out": out}
study = experiments.load("paper", data, **options)

ours = printed.over_k(study["rows"])
tasks = list(ours.index.droplevel(["model", "measure"]).unique())
source, unit = f"{tasks[0][0]}, {protocol or 'paper'} protocol", "the score's units"
if published:
    source, unit = "ABIDE" if data == "abide" else "ABIDE, recorded", "IQ points"
    authors = experiments.load("authors")
    if data == "abide":
        quick = {"runs": 1, "models": ("cpm", "reggnn"), "device": device}
        fresh = experiments.load("authors", **quick)["runs"]
        both = pd.concat([fresh, authors["runs"]])
        authors["runs"] = both.drop_duplicates(["variant", "run", *ROW])
    runs = dict(list(authors["runs"].groupby("variant")))
    runs = {"authors": runs["released"], "fitted": runs["fitted"]}

# %% [markdown]
# ## At a glance
#
# Further left is better. The lines are baselines that the paper does not report. They ignore the
# brain, and predict the mean score of the training subjects (dashed) or of those at the subject's
# site (dotted).

# %% tags=["hide-input"]
if published:
    plot_reproduction(authors["runs"], ours)
    plotting.show(
        f"Every row of Tables 2 and 3 ({source}). A dot is one measure's mean "
        "error over k, in one run.",
        alt="Four panels of dots. RegGNN and CPM crowd just right of the training "
        "mean's dashed line; PNA lies further right.",
    )

# %% [markdown]
# ## Could a printed row be one more run?
#
# A printed row is one draw. So we ran it again, each time with new seeds for the networks, new
# inner folds for the selection, and the regions in a new order, which changes only the rounding.
# The first run has the released code's own inner folds and order. The selection by `a` is slow, so
# all runs share the first run's.
#
# - **CPM and RegGNN** have four runs, and each row has a standard deviation (SD) of its own.
# - **PNA** takes many times as long. It has one whole run and part of a second: the four rows
#   without selection, and each distinct measure in one task. A PNA's rows with selection share one
#   SD, and so do those without. `--models cpm,reggnn,pna-s,pna-v` gives every row four runs.
#
# A row is *exact* if the first run gives every printed digit of its MAE and RMSE. It is *within
# noise* if its printed MAE is at most three SDs from the mean of its runs. So few runs give a rough
# mean and SD: with the very same method, about one row in thirteen would fall outside.
#
# PNA's shared SD is generous to most of its rows, because `tm` in ASD VIQ moves far more than the
# others. So we also count *strictly*, with an SD from each family's median move. That in turn is
# harsh on the rows that do move much.

# %%
if published:
    judged = {name: printed.agreement(own) for name, own in runs.items()}
    strict = {f"{n}, strictly": printed.agreement(own, True) for n, own in runs.items()}
    found = {name: rows["agreement"] for name, rows in (judged | strict).items()}
    counts = pd.DataFrame({n: own.value_counts(sort=False) for n, own in found.items()})
    counts = counts.T.drop(columns="not rerun")
    display(counts.rename_axis(columns="Rows"))

# %% [markdown]
# The first line is the test of the released code. The second shows how much some changes explain,
# and we found each of them [by looking at the print](../book/differences.md):
#
# 1. **Both NT tasks select by verbal IQ.** Their printed maxima point to one shared selection.
# 2. **Negative correlations are set to 0** before `a`, and before `g` in the NT cohort.
# 3. **PNA-V learns at a rate of 0.001**, the only rate in the text. The code configures 0.0001.
#
# The first two were found from CPM's rows alone, so the networks' rows are a fair check of them.
# Here is each model's noise, and how many of its 36 rows lie beyond it.


# %%
def by_model(rows):
    summary = {
        "SD between runs": rows["sd"].median(),
        "printed less ours": (rows["printed"] - rows["mean"]).median(),
        "rows beyond noise": (rows["agreement"] == "beyond noise").sum(),
    }
    return pd.Series(summary)


if published:
    noise = pd.concat(judged | strict).groupby(level=[0, "model"]).apply(by_model)
    noise = noise.drop([*product(strict, ["cpm", "reggnn"])])  # these do not change
    noise = noise.round(2).astype({"rows beyond noise": int}).rename(models)
    display(noise.rename_axis([None, None]).rename_axis(columns="Medians of MAE"))

# %% [markdown]
# These are the rows beyond noise, with the printed MAE less the mean of our runs. A cell is empty
# where that variant agrees with the print.

# %% tags=["hide-input"]
if published:
    missed = pd.concat(judged).query("agreement == 'beyond noise'")
    gaps = (missed["printed"] - missed["mean"]).map("{:+.2f}".format)
    gaps = gaps.unstack(0, fill_value="").sort_index(ascending=[False, *[True] * 3])
    display(gaps.rename(models).rename_axis(columns="IQ points"))

# %% [markdown]
# They fall into a few families:
#
# - **PNA-V's learning rate.** At the code's rate, nearly all of our rows with selection err less
#   than the printed ones, by about two points. At the text's rate that gap closes. On everyone,
#   its training is erratic at both rates, and at each one row misses by far. At the text's rate,
#   rounding alone can move its error by several points.
# - **Selection on other connectomes.** The rows of `a`, and NT's rows of `g`, miss as released.
#   With negative correlations set to 0, CPM's match to a thousandth. RegGNN's then miss by
#   hundredths at most, which can still be several SDs: these selections hardly move between runs.
# - **NT FIQ's centralities.** Some miss when they select by FIQ, and others when they select by
#   verbal IQ. These selections [depend on rounding](../book/differences.md), and four runs can
#   understate how far that moves a row. The same goes for the two rows of ASD FIQ that miss by a
#   quarter of a point or less.
# - **CPM on everyone in NT VIQ.** It has no noise at all. Its RMSE matches, and its MAE differs in
#   one digit: 9.517 is printed, and we get 9.507.
#
# One gap remains unexplained: most of PNA-S's printed rows lie a few tenths of a point above ours.
# Only the strict count puts any of them beyond noise, and we find no cause in the released network.

# %% [markdown]
# ## The tables
#
# A row with selection gives the mean ± standard deviation (minimum, maximum) over $k$. The lowest
# mean of a column is **bold**, and the second <u>underlined</u>. The columns **authors** and
# **fitted** are the first run, and a star marks a row that is beyond noise.


# %% tags=["hide-input"]
def in_the_papers_form(rows, error, whole):
    text = rows[error].map("{:.3f}".format)
    first, second = rows[error].nsmallest(2).index
    text[first], text[second] = f"<b>{text[first]}</b>", f"<u>{text[second]}</u>"
    spread = rows[[f"{error}_std", f"{error}_min", f"{error}_max"]].dropna()
    if whole:
        form = "&nbsp;±&nbsp;{:.2f} ({:.2f},&nbsp;{:.2f})"
        text[spread.index] += [form.format(*values) for values in spread.values]
    return text


def one_table(task, error):
    columns = {}
    for name, rows in sources.items():
        rows = rows[rows.index.droplevel(["model", "measure"]).isin([task])]
        whole = name in ("printed", "authors") or not published
        columns[name] = in_the_papers_form(rows, error, whole)
        if name in stars and error == "mae":
            columns[name] += stars[name].reindex(rows.index)
    shown = pd.DataFrame(columns).reindex(rows.index).fillna("").droplevel(TASK)
    html = shown.rename(baselines | models).reset_index()
    title = f"{' '.join(task)}: {error.upper()} in {unit} ({source})"
    state = "open" if (task, error) == (tasks[0], "mae") else ""
    html = html.to_html(escape=False, index=False)
    return f"<details {state}><summary>{escape(title)}</summary>{html}</details>"


sources, stars = {protocol or "paper": ours}, {}
if published:
    first = {n: own.query("run == 1").set_index(ROW) for n, own in runs.items()}
    sources = {"printed": printed.printed_table(), **first, **sources}
    for name, rows in judged.items():
        beyond = rows["agreement"] == "beyond noise"
        stars[name] = beyond.map({True: "&nbsp;★", False: ""})
HTML("".join(one_table(task, error) for task in tasks for error in ("mae", "rmse")))

# %% [markdown]
# The text and the code part most for `tm`. The text takes tangent matrices from the train-in to the
# holdout subject. The predicted gap is then smallest for the same few subjects, whoever is held
# out, and [they tend to have extreme scores](selection.ipynb). The code points every pair from the
# lower to the higher index, which scatters the votes.
#
# ## Is selection better than none?
#
# The paper tests each model's best measure against no selection "according to a t-test", and does
# not say of what. It cannot be of the 14 errors for each $k$: the printed means and standard
# deviations give other p-values than the printed ones. So we try two tests of the subjects' errors,
# paired and unpaired, and give the median p over the runs of **authors**, wherever the paper
# prints one.

# %%
if published:
    in_print = printed.printed_table().sort_index()
    ours_by_run = authors["tests"].query("variant == 'released'")
    tests = ours_by_run.groupby(ROW[:3])[["paired", "unpaired"]].median()
    for *task, model in tests.index:
        own = in_print.loc[(*task, model)]
        best = own.drop("none").nsmallest(1, "mae").iloc[0]
        t = (best["mae"] - own["mae"]["none"]) / (best["mae_std"] / 13**0.5)
        p = printed.P_VALUES[model][tasks.index(tuple(task))]
        tests.loc[(*task, model), "over k, from the print"] = 2 * stdtr(13, -abs(t))
        tests.loc[(*task, model), "printed p"] = p
    tests = tests.query("`printed p` != ''").iloc[:, ::-1]
    shown = tests.rename(models).loc[["NT", "ASD"]]
    display(shown.map(lambda p: p if isinstance(p, str) else f"{p:.2g}"))

# %% [markdown]
# None of these tests allows for picking the best of eight measures on the same errors, nor for the
# folds' shared training subjects. The verdict below uses [one that does](../book/study.md#tests)
# allow for the folds.
#
# ## The paper's claims
#
# Most claims of the paper's section 3 are comparisons between rows. We write each one down, so that
# it can be put to any version of the tables.


# %%
def claims(rows):
    """For each claim, whether each of its comparisons holds in these rows."""
    rows = rows[rows.index.isin(models, level="model")]
    mae, rmse = (rows[error].unstack("measure") for error in ("mae", "rmse"))
    everyone, selected = mae["none"].unstack(), mae.drop(columns="none")
    best, winner = selected.min(axis=1).unstack(), selected.idxmin(axis=1).unstack()
    best_rmse = rmse.drop(columns="none").min(axis=1).unstack()
    beats_cpm = best["reggnn"] < everyone["cpm"]
    beats_cpm &= best_rmse["reggnn"] < rmse["none"].unstack()["cpm"]
    helped = best < everyone
    pna_loses = everyone.filter(like="pna").gt(everyone["cpm"], axis=0)
    best_k = rows["mae_min"].unstack("measure").drop(columns="none").min(axis=1)
    over_k = rows["mae_std"].unstack("measure").mean(axis=1).unstack()
    steadier = over_k["reggnn"] < over_k["cpm"] / 2
    riemannian = selected.drop(columns="a").mean(axis=1)
    nt_fiq, nt_viq, asd_fiq, asd_viq = tasks
    tm_wins = winner["reggnn"][[nt_viq, asd_fiq]] == "tm"
    return {
        "On everyone, CPM beats both PNAs": pna_loses,
        "RegGNN with selection beats CPM, bar NT FIQ": beats_cpm.drop(nt_fiq),
        "Every method errs more in ASD": mae.loc["ASD"] > mae.loc["NT"],
        "Selection improves RegGNN, bar ASD VIQ": helped["reggnn"].drop(asd_viq),
        "Selection improves CPM in ASD": helped["cpm"]["ASD"],
        "Selection improves PNA": helped.filter(like="pna"),
        "Some k beats training on everyone": best_k < mae["none"],
        "RegGNN varies half as much with k as CPM": steadier,
        "The average Riemannian measure beats a": riemannian < selected["a"],
        "For RegGNN, tm is best in NT VIQ and ASD FIQ": tm_wins,
    }


def count(rows):
    """How many comparisons of each claim hold, and of how many."""
    found = {c: (held.values.sum(), held.size) for c, held in claims(rows).items()}
    return pd.DataFrame(found, ["holds", "of"]).T


# %% [markdown]
# The table counts the comparisons that hold. For **authors** and **fitted** it has the median over
# the four runs, in each of which PNA's rows are those of its one whole run. A claim is *reproduced*
# if it holds under **authors** at least nine tenths as often as in the print, and *partly* if most
# of its comparisons hold. We set the *average* Riemannian measure against `a`, since the best of
# seven would usually win by luck.

# %%
if published:
    tallies = {"printed": count(in_print)}
    for name, own in runs.items():
        is_pna = own["model"].str.startswith("pna")
        pna = own[is_pna].query("run == 1")
        whole = (pd.concat([run, pna]) for _, run in own[~is_pna].groupby("run"))
        by_run = pd.concat(count(run.set_index(ROW)) for run in whole)
        tallies[name] = by_run.groupby(level=0, sort=False).median()
    tallies = pd.concat(tallies | {"paper": count(ours)}, axis=1)
    holds, of = (tallies.xs(name, axis=1, level=1) for name in ("holds", "of"))
    shares = holds / of
    share = shares["authors"]
    levels = {"reproduced": share >= 0.9 * shares["printed"], "partly": share > 0.5}
    held = holds.map("{:g}/".format) + of.map("{:g}".format)
    held["status"] = np.select(list(levels.values()), list(levels), "not")
    display(held)

# %% [markdown]
# The other claims are about significance, time and [regions](biomarkers.ipynb). The paper times
# scikit-learn's least squares, so we do too; our own solver for `tm` takes a shortcut.

# %% tags=["hide-input"]
seconds = study["timing"].set_index(["step", "n_train"])["seconds"].unstack()
few, all_of_them = seconds.columns
times = {f"train on {all_of_them}": seconds[all_of_them][list(models)]}
times["select by dc"] = seconds[all_of_them]["dc"]
times = pd.DataFrame(times | {f"train on {few}": seconds[few][list(models)]})
saving = (1 - times.iloc[:, 1:].sum(axis=1) / times.iloc[:, 0]).drop("cpm")

if published:
    same = ((tests["paired"] < 0.05) == tests["printed p"].str.startswith("<")).sum()
    fitting = authors["regressions"].set_index("measure")["seconds"]
    slower = fitting["tm"] / fitting.drop("tm").max()
    others = {
        "The same improvements are significant": (
            f"{same} of {len(tests)} paired tests agree",
            same / len(tests),
        ),
        "Selection cuts a network's time by 20%": (
            f"by {saving.min():.0%} to {saving.max():.0%}",
            (saving >= 0.2).mean(),
        ),
        "The regression is far slower for tm (up to 16 times)": (
            f"{slower:.0f} times slower than for cnu",
            slower / 16,
        ),
    }
    weights = printed.region_weights(authors["readouts"])
    regions = printed.region_claims(weights.groupby([*TASK, "seed"]).mean())
    for name, (hits, of, chance, p) in regions.iterrows():
        found = f"{hits:.0f} of {of:.0f}; chance gives {chance:.1f}"
        others[f"The top regions lie in {name}"] = found, float(p < 0.05)
    others = pd.DataFrame(others, ["ours", "share"]).T
    share = others.pop("share")
    others["status"] = np.select([share >= 0.9, share > 0.5], list(levels), "not")
    display(others)

# %% [markdown]
# ## What the tables show
#
# The rest of the chapter does not need the print. It uses the **paper** protocol, unless you chose
# another.
#
# ### Error against $k$
#
# Each line is one measure. The paper's "minimum over $k$" picks the lowest point of such a line
# after seeing the test errors, which a real user could not do.

# %%
errors = ours["mae"].unstack("measure")
everyone = errors["none"]
selected = errors.drop(columns="none").dropna()
by_k = study["rows"].dropna(subset="k").pivot(index=ROW, columns="k", values="mae")


# %% tags=["hide-input"]
def draw_baselines(line, task):
    """Draw the task's baselines with `line`, and give their errors."""
    found = everyone[task].filter(baselines)
    for (name, error), style in zip(found.items(), ["--", ":"], strict=False):
        line(error, color=plotting.GREY, ls=style, label=baselines[name].lower())
    return found


size = (7, 0.9 + 1.35 * len(tasks))
figure, axes = plt.subplots(len(tasks), 4, figsize=size, sharex=True, squeeze=False)
for task, row in zip(tasks, axes, strict=True):
    for model, ax in zip(models, row, strict=True):
        lines, whole = by_k.loc[(*task, model)], everyone[(*task, model)]
        ax.plot(lines.drop("tm").T, ".-", color=plotting.BLUE, lw=0.8, ms=1.5)
        ax.plot([], color=plotting.BLUE, lw=0.8, label="seven measures")
        ax.plot(lines.loc["tm"], color=plotting.ORANGE, lw=1, label="tm")
        ax.axhline(whole, color="black", lw=1, label="no selection")
        shown = [*lines.drop("tm").values.flat, whole]
        shown += list(draw_baselines(ax.axhline, task))
        margin = 0.05 * np.ptp(shown)
        ax.set_ylim(min(shown) - margin, max(shown) + margin)
        ax.locator_params(axis="x", integer=True, nbins=4)
        ax.set_title(models[model] if task == tasks[0] else "")
    row[0].set_ylabel(f"{' '.join(task) if published else task[1]}: MAE")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)
figure.supxlabel("Subjects selected, k", fontsize="medium")
plotting.show(
    f"Mean absolute error in {unit} against k ({source}). Each panel has its own "
    "scale, which tm may lie above.",
    alt="Panels of jagged lines, beside the training mean's dashed line.",
)

# %% [markdown]
# ### Is selection better than chance?
#
# The paper lacks one control: $k$ subjects drawn at random. We drew them 39 times for CPM and
# RegGNN. A measure beats chance at the 5% level when at most one of the draws does as well. We also
# tried a rule that needs no connectome at all: take the $k$ training subjects whose scores are
# nearest the median. The table counts the tasks in which each measure beats chance.

# %%
controls = study["controls"].set_index([*ROW[:3], "selection"])["mae"].sort_index()
beats_random, near_median = {}, {}
for task in tasks:
    for model in ("cpm", "reggnn"):
        own, learned = controls[(*task, model)], selected.loc[(*task, model)]
        beats_random[(*task, model)] = learned < np.sort(own["random"])[1]
        near_median[(*task, model)] = own["median"] <= learned.min()
beats_random = pd.DataFrame(beats_random).T
beats_random.groupby(level=2).sum().rename(models)

# %% tags=["hide-input"]
compared = {"cpm": "CPM", "reggnn": "RegGNN", "mean": "their mean"}
shape = (len(tasks) + 1) // 2, min(len(tasks), 2)
size = (7, 0.9 + 1.65 * shape[0])
figure, axes = plt.subplots(*shape, figsize=size, sharey=True, squeeze=False)
for task, ax in zip(tasks, axes.flat, strict=False):
    shown = list(draw_baselines(ax.axvline, task))
    for y, model in enumerate(compared):
        own = controls[(*task, model)]
        learned = own if model == "mean" else selected.loc[(*task, model)]
        random, learned = own["random"], learned[selected.columns.drop("tm")]
        ax.plot(random, [y - 0.17] * 39, "|", color=plotting.GREY, label="random")
        ax.plot(learned, [y + 0.17] * 7, "o", c=plotting.BLUE, ms=4, label="learned")
        star = {"color": plotting.ORANGE, "mec": "black", "ms": 10}
        ax.plot(own["median"], y, "*", label="nearest median", **star)
        shown += [*learned, own["median"], *random.quantile([0, 0.75])]
    ax.set_yticks(range(3), compared.values())
    ax.locator_params(axis="x", nbins=4)
    margin = 0.1 * np.ptp(shown)
    limits = min(shown) - margin, max(shown) + margin
    ax.set(title=" ".join(task), ylim=(2.5, -0.5), xlim=limits)
handles = dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
figure.legend(handles.values(), handles, loc="outside upper center", ncols=5)
figure.supxlabel(f"Mean absolute error over k ({unit})", fontsize="medium")
plotting.show(
    f"Learned selection against random draws ({source}). The bottom row has no "
    "model, and predicts the mean score of whoever was chosen. The measure tm is "
    "left out, and the worst draws may be off the scale.",
    alt="Rows of grey ticks for random draws, blue dots for learned selections and "
    "a star for the median rule, beside the training mean's line.",
)

# %% [markdown]
# ### Do the predictions follow the scores?
#
# A model may know something about the score and still err more than a baseline, since it also fits
# noise. [The study's test](../book/study.md#tests) does not need smaller errors. It asks whether
# predictions and scores correlate among the subjects of one site and fold. Without signal, at most
# one row in twenty has $p < 0.05$; a row with selection is one measure and one $k$.

# %%
tested = study["rows"].dropna(subset="p")
on_everyone = tested.query("measure == 'none'").set_index(ROW[:3])
selecting = tested.query("measure != 'none'").groupby(ROW[:3], sort=False)
follows = {
    "r within, on everyone": on_everyone["r_within"].round(2),
    "its p": on_everyone["p"].map("{:.2g}".format),
    "mean r, with selection": selecting["r_within"].mean().round(2),
    "share with p < 0.05": selecting["p"].agg(lambda p: f"{(p < 0.05).mean():.0%}"),
}
pd.DataFrame(follows).rename(models)

# %% [markdown]
# ### Does selection save time?
#
# These are the seconds for one fold of the first task, with one model alone on one core. Selection
# includes its features.

# %%
times.rename(models).rename_axis("Seconds").round(3)

# %% [markdown]
# ## Exercise
#
# A model trained on the $k$ subjects nearest the median score sees almost the same target every
# time. What will it predict for a new subject, and why is that hard to beat in the paper's tasks?
#
# <details>
# <summary>Solution</summary>
#
# It learns a constant, about the median. Of all constants the median has the least absolute error,
# and with some 150 training subjects a connectome says too little about IQ to improve on a
# constant. A model trained on everyone fits noise as well, and does worse. So selection can lower
# the error without anything being learned about the brain.
#
# </details>
#
# ## Verdict

# %% tags=["hide-input"]
paragraphs = []
if published:
    exact, within, beyond = counts.loc["authors"]
    fitted, harsh = counts.loc["fitted"], counts["beyond noise"][list(strict)]
    status = pd.concat([held["status"], others["status"]]).value_counts()
    lower = (in_print["mae"].sub(everyone.xs("mean", level="model")) < 0).sum()
    paragraphs.append(
        f"**Under the released code, {exact + within} of the {len(in_print)} rows "
        f"agree with the print** ({source}): {exact} exactly and {within} within "
        f"rerun noise, while {beyond} lie beyond it. With changes chosen to fit the "
        f"print, {fitted['exact']} are exact, {fitted['within noise']} within noise "
        f"and {fitted['beyond noise']} beyond. Counted strictly, {harsh.iloc[0]} and "
        f"{harsh.iloc[1]} lie beyond. Of {status.sum()} claims, "
        f"{status.get('reproduced', 0)} are reproduced, {status.get('partly', 0)} "
        f"partly and {status.get('not', 0)} not. The number of printed rows with a "
        f"lower MAE than the training mean is {lower}."
    )
against_mean = study["paired"].query("against == 'mean'")
lower = against_mean.query("difference < 0")
passed = tested.query("p_adjusted < 0.05").groupby(TASK).ngroups
meaning = "evidence" if passed else "no good evidence"
paragraphs.append(
    f"**The tables give {meaning} that these models predict the score from the "
    f"brain** ({source}). Of {len(tested):,} rows, {(tested['p'] < 0.05).sum()} "
    "follow the scores within sites at p < 0.05. Allowing for all of a task's rows, "
    f"the answer is yes in {passed} of {len(tasks)} tasks. Averaged over k, "
    f"{len(lower)} of {len(against_mean)} rows beat the training mean, and "
    f"{(lower['p'] < 0.05).sum()} do so significantly. Learned selection beats "
    f"random subsets in {beats_random.values.sum()} of {beats_random.size} "
    "comparisons, and taking the scores nearest the median does as well as the best "
    f"measure in {sum(near_median.values())} of {len(near_median)}. "
    "[Larger samples](abide_signal.ipynb) say more."
)
Markdown("\n\n".join(paragraphs))
