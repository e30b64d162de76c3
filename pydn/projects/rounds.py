"""What a sync does with a project's weights: it sets them aside, and may start the next round from them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydn.backends.reference import Backend
from pydn.data.paths import shortened
from pydn.errors import PydnError
from pydn.files.change import Change
from pydn.files.reading import exists
from pydn.files.writing import next_numbered
from pydn.formats.checkpoint_names import PLAIN, THRESHOLDS, run_files
from pydn.models.project_folder import ProjectFolder, pretrained_path
from pydn.models.thresholds import best_threshold, keep_threshold
from pydn.network import storage
from pydn.network.cfg_edits import edited
from pydn.network.classes import carried_values, class_edits
from pydn.network.loading import load_graph, load_network
from pydn.network.network import Network
from pydn.projects.plan import Plan
from pydn.training.runs import earlier_run


def stage_next_round(change: Change, project: ProjectFolder, plan: Plan, *, is_new: bool) -> bool:
    """Fit the model to the plan's classes, and start a round if the data `is_new` or the classes are.

    Returns whether the starting weights will be trained ones.
    """
    cfg, origins, record = change.folder / project.cfg.name, plan.classes.origins, plan.old.record
    changes_classes = origins != list(range(len(record.names)))
    trained = None
    with suppress(PydnError):
        trained = project.trained_weights()
    if not (changes_classes or (trained and is_new)):
        return record.start_is_trained

    weights, backend = trained or project.start, Backend()
    network = load_network(cfg, weights, backend, seed=0) if weights else None
    thresh = best_threshold(weights, network) if weights and network else None
    graph = network.graph if network else load_graph(cfg)
    if changes_classes:
        staged = change.write(cfg, edited(graph, class_edits(graph, origins)).encode())
        if weights:
            old, graph = graph, load_graph(staged, dialect=graph.dialect, quiet=True)
            storage.assign(graph, carried_values(old, graph, origins), backend, seed=0)
    if weights:
        set_model_aside(change, cfg, [project.data.folder("backup").resolve()], record.names)
        start = pretrained_path(cfg)
        storage.save(graph, backend, 0, change.staged(start))
        if thresh:
            keep_threshold(change.staged(start.with_suffix(THRESHOLDS)), Network(graph, backend), thresh)
    return trained is not None


def set_model_aside(change: Change, cfg: Path, backups: Sequence[Path], names: Sequence[str]) -> None:
    """Move all weights that were made for the cfg as it is to a numbered folder, with the cfg and `names`.

    Under other anchors, another size or other classes they would load, and give wrong results.
    """
    others = [*filter(exists, [pretrained_path(cfg), cfg.with_suffix(PLAIN)]), *run_files(cfg.parent, cfg)]
    for backup in backups:
        plain = backup / (cfg.stem + PLAIN)
        run = earlier_run(cfg, backup, cfg.parent, names, [*others, *filter(exists, [plain])])
        if run is None:
            continue
        folder = next_numbered(backup, "run")
        for name, content in run.description.items():
            change.keep(folder / name, content)
        namesakes: Counter[str] = Counter()
        for path in run.files:
            inner = f"namesake-{namesakes[path.name]}" if namesakes[path.name] else ""
            change.move(path, folder / inner / path.name)
            namesakes[path.name] += 1
        change.notices.append(f"The last run's weights are now in {shortened(folder)}, with their cfg.")
        others = []
