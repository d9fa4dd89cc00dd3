"""The jobs and the fitted models of own_models.py. The models see standardised columns.

A job's `pose` takes a tool's ways to make a variable, to add a row and to embed the model, and
returns what is to be maximised.
"""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor


def total(weights, variables):
    return sum(float(w) * x for w, x in zip(weights, variables, strict=True))


class Job:
    def __init__(self, table):
        self.table, self.mean, self.scale = table, table.mean(), table.std().replace(0, 1)
        self.scale[self.scale < 1e-9] = 1
        standard = ((table - self.mean) / self.scale).to_numpy()
        self.X, self.y = standard[:, :-1], standard[:, -1]

    @staticmethod
    def within(rows, variable):
        return [variable(float(column.min()), float(column.max())) for column in rows.T]


class Budget(Job):
    """The greatest prediction in the data's box, at no more than the median row's cost."""

    def pose(self, variable, add, embed):
        x = self.within(self.X, variable)
        prices = np.random.default_rng(0).uniform(0.5, 1.5, len(x))
        add(total(prices, x) <= float(np.median(self.X @ prices)))
        return embed(x)


class Blends(Job):
    """The best mean quality of blends of 35 poor wines, with limited stock and a budget."""

    def __init__(self, table, count):
        super().__init__(table)
        self.count, random = count, np.random.default_rng(0)
        self.wines = self.X[random.choice(np.flatnonzero(table.quality <= 5), 35, replace=False)]
        self.stock, self.prices = count * random.uniform(0.05, 0.3, 35), random.uniform(1, 2, 35)

    def pose(self, variable, add, embed):
        shares = [[variable(0, 1) for _ in self.wines] for _ in range(self.count)]
        used = [sum(each) for each in zip(*shares, strict=True)]
        for amount, stock in zip(used, self.stock, strict=True):
            add(amount <= float(stock))
        add(total(self.prices, used) <= 1.4 * self.count)
        qualities = []
        for own in shares:
            x = self.within(self.wines, variable)
            add(sum(own) == 1)
            for feature, column in zip(x, self.wines.T, strict=True):
                add(feature == total(column, own))
            qualities.append(x)
        return sum(embed(x) for x in qualities) / self.count


class Basket(Job):
    """The cheapest basket that meets the daily needs, with a palatability of 0.5 or more."""

    def __init__(self, table, folder):
        super().__init__(table)
        self.foods = pd.read_csv(folder / "foods.csv", index_col="food").loc[table.columns[:-1]]
        self.needs = pd.read_csv(folder / "daily_needs.csv").iloc[0]

    def pose(self, variable, add, embed):
        x = self.within(self.X, variable)
        amounts = [
            float(self.mean[food]) + float(self.scale[food]) * each
            for food, each in zip(self.foods.index, x, strict=True)
        ]
        for nutrient, need in self.needs.items():
            add(total(self.foods[nutrient] / need, amounts) >= 1)
        add(embed(x) >= float((0.5 - self.mean.palatability) / self.scale.palatability))
        return total(-self.foods.cost / 1000, amounts)


def lightgbm(trees, leaves):
    return LGBMRegressor(n_estimators=trees, num_leaves=leaves, n_jobs=1, verbose=-1)


def boosting(trees, depth):
    return GradientBoostingRegressor(n_estimators=trees, max_depth=depth)


def network(*layers):
    return MLPRegressor(hidden_layer_sizes=layers, alpha=0.01, max_iter=100)


INSTANCES = {
    "boston, boosting 100 x depth 3": ("boston", boosting(100, 3)),
    "stocks, forest 100 x depth 5": ("stocks", RandomForestRegressor(100, max_depth=5)),
    "abalone, LightGBM 100 x 31 leaves": ("abalone", lightgbm(100, 31)),
    "cpu_small, LightGBM 200 x 8 leaves": ("cpu_small", lightgbm(200, 8)),
    "energy, boosting 500 x depth 3": ("energy_efficiency", boosting(500, 3)),
    "basket, LightGBM 100 x 8 leaves": ("baskets", lightgbm(100, 8)),
    "one blend, LightGBM 100 x 8 leaves": (1, lightgbm(100, 8)),
    "five blends, LightGBM 100 x 4 leaves": (5, lightgbm(100, 4)),
    "boston, network 1 x 50": ("boston", network(50)),
    "abalone, network 2 x 20": ("abalone", network(20, 20)),
    "basket, network 2 x 16": ("baskets", network(16, 16)),
    "reformer, network 3 x 50": ("reformer", network(50, 50, 50)),
}


def job_of(kind, data):
    decisions = data / "decisions"
    if isinstance(kind, int):
        return Blends(pd.read_csv(decisions / "red_wine.csv"), kind)
    if kind == "baskets":
        return Basket(pd.read_csv(decisions / "baskets.csv"), decisions)
    if kind == "reformer":
        table = pd.read_csv(decisions / "reformer.csv")
        return Budget(table[["Bypass Fraction", "NG Steam Ratio", "H2"]])
    table = pd.read_csv(data / "regression" / f"{kind}.csv")
    return Budget(table.drop(columns="cooling_load", errors="ignore"))


def fitted(name, data):
    kind, model = INSTANCES[name]
    job = job_of(kind, data)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return job, model.set_params(random_state=0).fit(job.X, job.y)
