"""Start fuzzy c-means from particle swarm, genetic, grey wolf and whale searches, with mealpy.

python scripts/swarm_search.py sample_images/phantom.png 3
"""

import sys

from mealpy import GA, GWO, PSO, WOA, FloatVar

import fcmseg

SEARCHES = {
    "particle swarm": PSO.OriginalPSO,
    "genetic": GA.BaseGA,
    "grey wolf": GWO.OriginalGWO,
    "whale": WOA.OriginalWOA,
}


def as_init(search):
    def optimizer(objective, bounds):
        box = FloatVar(lb=bounds[:, 0], ub=bounds[:, 1])
        problem = {"obj_func": objective, "bounds": box, "minmax": "min", "log_to": None}
        return search(epoch=40, pop_size=30).solve(problem, seed=0).solution

    return optimizer


def compare(image, n_classes):
    """The objective that FCM reaches from each start."""
    starts = {"evolution": "evolution"} | {name: as_init(kind) for name, kind in SEARCHES.items()}
    return {
        name: fcmseg.segment(image, n_classes, method="fcm", init=init).objective[-1]
        for name, init in starts.items()
    }


if __name__ == "__main__":
    for name, objective in compare(sys.argv[1], int(sys.argv[2])).items():
        print(f"{name:15} {objective:.6g}")
