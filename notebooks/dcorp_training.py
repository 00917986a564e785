# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When training goes wrong
#
# **Does D-CoRP choose good edges, or does it steady a network that would fail?**
#
# In [the paper's table](dcorp_table.ipynb), networks without the plug-in err by up to 44 years. An
# error of that size suggests a failed training run. So we look inside the runs of the last
# chapter: the authors' training, then ours, and last a case in which the plug-in itself causes
# trouble.
#
# The default edition reads results recorded on ABIDE. The ABIDE edition computes them.

# %% tags=["parameters", "remove-cell"]
data = "simulated"

# %%
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Markdown

from reggnn import experiments, plotting
from reggnn.experiments.dcorp_tables import NAMES

plotting.use_style()
tables = experiments.load("dcorp", data)
source = "ABIDE controls" + ("" if data == "abide" else ", recorded")
folds = tables["folds"].replace({"backbone": NAMES})
fits = folds.dropna(subset="epochs")
released = fits.query("training == 'authors'")
references = folds.query("training == 'authors'").groupby("backbone")["mae"].mean()
mean, site = references["the mean"], references["site alone"]

# %% [markdown]
# ## The authors' training
#
# After each of its 200 epochs, a network is scored on subjects held out from training. The epoch
# with the least loss is the one that gets tested. Here is the held-out error along the way.

# %% tags=["hide-input"]
colours = {
    "none": plotting.BLUE,
    "single": plotting.ORANGE,
    "full": plotting.RED,
    "random": plotting.GREEN,
}
curves = tables["curves"].replace({"backbone": NAMES})
panels = curves.groupby("backbone", sort=False)
shape = (len(panels) + 1) // 2, 2
size = 7, 1.4 + 1.8 * shape[0]
figure, axes = plt.subplots(*shape, figsize=size, sharex=True, sharey=True)
for ax, (backbone, panel) in zip(axes.flat, panels, strict=False):
    for plugin, own in panel.groupby("plugin", sort=False):
        ax.plot(own["epoch"], own["median"], color=colours[plugin], label=plugin)
        ax.plot(own["epoch"], own["worst"], color=colours[plugin], lw=0.6)
    ax.axhline(mean, color=plotting.GREY, linestyle="--", label="the mean")
    ax.axhline(site, color=plotting.GREY, linestyle=":", label="site alone")
    ax.set(title=backbone, yscale="log")
figure.supxlabel("Epoch", fontsize="medium")
figure.supylabel("Held-out MAE (years)", fontsize="medium")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=6)
plotting.show(
    f"Held-out errors under the authors' training ({source}). Thick lines are the "
    "median over folds and ten epochs, and thin lines the worst.",
    alt="A panel a backbone, with errors that fall over the epochs on a log scale.",
)

# %% [markdown]
# A run can fail in two ways. It *diverges* if its predictions grow far beyond any age. It *dies* if
# the ReLU at its output shuts, after which it predicts one age for everyone and has no gradient to
# recover by. We count the tested networks that died, and the others that err more than the mean
# does. We also ask what the mask does: under this code, an edge gets through if its $P$ is over ½.

# %% tags=["hide-input"]
dead = released["spread"] < 0.01
failures = released.assign(dead=dead, lost=~dead & (released["mae"] > mean))
by_plugin = failures.groupby("plugin", sort=False).agg(
    fits=("mae", "size"),
    dead=("dead", "sum"),
    lost=("lost", "sum"),
    median=("mae", "median"),
    worst=("mae", "max"),
    through=("over_half", lambda share: 100 * share.median()),
)
headings = ["Fits", "Died", "Behind the mean", "Median MAE (years)"]
headings += ["Worst MAE (years)", "Edges let through (%)"]
by_plugin.round(2).set_axis(headings, axis=1).fillna({headings[-1]: 100})

# %% [markdown]
# The released code sums its penalty over every edge of 256 subjects, beside one mean squared error.
# The penalty pulls each $P$ to 0.1, far below the threshold. A network with no edges still works,
# since each region's features are its whole row of the connectome. (GAT only asks whether a weight
# is exactly 0, so for it the mask changes nothing.)
#
# ## Our training, without its cap
#
# Our networks stop ten epochs after their last good one, but by default at epoch 30 at the latest.
# To see whether that cap hides a gain, we train each again, alone and behind Single, until it
# stops by itself. It may do so at any epoch up to 300.

# %% tags=["hide-input"]
keys = ["backbone", "plugin"]
uncapped = fits.query("training == 'uncapped'")
capped = fits.query("training == 'ours'").merge(uncapped[[*keys, "fold"]])
before, after = (each.groupby(keys, sort=False) for each in (capped, uncapped))
longer = pd.DataFrame(
    {
        "MAE, capped (years)": before["mae"].mean(),
        "MAE, uncapped (years)": after["mae"].mean(),
        "Median epochs, uncapped": after["epochs"].median(),
        "Most epochs": after["epochs"].max(),
    }
)
ours = folds.query("training == 'ours'").groupby("backbone")["mae"].mean()
for name in ("site alone", "ridge"):
    longer.loc[(name, "none"), longer.columns[:2]] = ours[name]
errors = longer.iloc[:, :2].map("{:.2f}".format)
errors.join(longer.iloc[:, 2:].map("{:.0f}".format, na_action="ignore")).fillna("")

# %% [markdown]
# ## Why GIN is unstable behind the plug-in
#
# GCN, GAT and GraphSAGE average over a region's neighbours, but GIN adds them up. Each of its four
# layers can so multiply a subject's features by $\lVert I + A \rVert$, which is about one plus the
# degree of the densest part of the graph. We call the fourth power of that the subject's *growth*.
#
# Batch normalisation removes the growth that all subjects share. While training, it also shrinks
# any batch that holds an extreme subject, so the loss hardly sees them. In prediction its
# statistics are fixed, and their features pass at full size. A learned mask can make subjects
# extreme, since it is free to keep more edges for some than for others.
#
# We test this on ABIDE's autistic group, in five folds. The last network divides GIN's sums by each
# graph's largest degree, so a sum can at most double the features, whatever the mask does.

# %% tags=["hide-input"]
gin = tables["gin"].replace({"backbone": NAMES | {"bounded-gin": "bounded GIN"}})
_, ax = plt.subplots(figsize=(7, 3.2))
for (backbone, plugin), runs in gin.groupby(keys, sort=False):
    colour = colours[plugin]
    look = {"color": colour, "mfc": colour if backbone == "GIN" else "white"}
    label = f"{backbone} ({plugin})"
    ax.semilogx(runs["growth"], runs["widest_miss"], "o", label=label, **look)
ax.set(xlabel="Largest growth under plain sums, over the median subject's")
ax.set(ylabel="Widest miss (years)", ylim=0)
ax.figure.legend(loc="outside upper center", ncols=4, handletextpad=0.1)
plotting.show(
    "The widest miss of each fit, over its training and test subjects (ABIDE's "
    f"autistic group{'' if data == 'abide' else ', recorded'}).",
    alt="Dots low on the left for GIN alone and behind a random mask. On the right "
    "some of GIN's behind the plug-in are far higher; the bounded GIN's stay low.",
)

# %% [markdown]
# ## Exercise
#
# Under the authors' settings, how large is the penalty of one batch when every $P$ is ½, as it
# nearly is at the start? Compare it with the squared error of predicting 0 for 17-year-olds.
#
# <details>
# <summary>Solution</summary>
#
# Each entry costs $\frac{1}{2}(0.5 - 0.1)^2 = 0.08$, and a batch has $256 \times 116^2$ of them:
# about 276,000. The squared error is a mean, and is 289. So the plug-in is trained almost wholly by
# its penalty.
#
# </details>
#
# ## Verdict

# %% tags=["hide-input"]
through = by_plugin.loc["single", "through"]
mask = "removes every edge" if through < 1 else f"keeps {through:.0f}% of the edges"
tested = by_plugin["median"]
early = curves.query("epoch == 10").groupby("plugin")["worst"].max()
late = curves.query("epoch > 100").groupby("plugin")["worst"].max()
failed = by_plugin["dead"] + by_plugin["lost"]
counts = failed.astype(str) + " of " + by_plugin["fits"].astype(str)
diverged = "still diverges" if late["none"] > 3 * mean else "has settled"
as_released = (
    f"**As released, the plug-in {mask}** ({source}; "
    f"{', '.join(released['backbone'].unique())}; {released['fold'].nunique()} "
    f"folds). In the first ten epochs the held-out error reaches "
    f"{early['none']:,.0f} years without it, {early['single']:,.0f} with Single "
    f"and {early['full']:,.0f} with Full. In the second half the bare network "
    f"**{diverged}**: the same figures are {late['none']:.1f}, "
    f"{late['single']:.1f} and {late['full']:.1f}. Tested networks that died or "
    f"lose to the mean are {counts['none']} without the plug-in, {counts['single']} "
    f"with Single and {counts['full']} with Full. Their median MAEs are "
    f"{tested['none']:.2f}, {tested['single']:.2f} and {tested['full']:.2f} "
    f"years, against {site:.2f} for site alone."
)

gain = after["mae"].mean() - before["mae"].mean()
tests = tables["tests"].query("training == 'uncapped' and against == 'none'")
tests = tests.query("of == 'mae'")
without_cap = (
    f"Without the cap, our networks ({', '.join(uncapped['backbone'].unique())}) "
    f"run for a median of {uncapped['epochs'].median():.0f} epochs and at most "
    f"{uncapped['epochs'].max():.0f}. That lowers the MAE in {(gain < 0).sum()} of "
    f"{len(gain)} rows, and changes it by **{gain.mean():+.2f} years** on average. "
    f"The best row errs by {after['mae'].mean().min():.2f}, against "
    f"{ours['site alone']:.2f} for site alone. The plug-in then changes the MAE by "
    f"{tests['difference'].mean():+.2f} years on average, and the least of its "
    f"{len(tests)} unadjusted $p$ is {tests['p'].min():.2f}."
)

plain = gin.query("backbone == 'GIN' and plugin == 'single'")
others = gin.drop(plain.index)
wild = plain[plain["widest_miss"] > others["widest_miss"].max()]
bare_growth = gin.query("plugin == 'none'")["growth"].max()
of_gin = (
    f"Behind the plug-in, GIN's largest growth is {plain['growth'].min():.0f} to "
    f"{plain['growth'].max():.0f} times the median, against {bare_growth:.0f} "
    "without it. Its widest miss, among training and test subjects, is "
    f"**{plain['widest_miss'].max():.0f} years**. "
    "That of GIN alone, behind a random mask or with bounded sums is "
    f"{others['widest_miss'].max():.0f}."
)
if len(wild):
    of_gin += (
        f" In the {len(wild)} of {len(plain)} fits that exceed this, the subject "
        f"missed is among the {wild['rank'].max()} of {gin['n'].max()} with the "
        "most growth."
    )
Markdown(f"{as_released}\n\n{without_cap}\n\n{of_gin}")
