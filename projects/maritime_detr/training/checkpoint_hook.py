"""Keeps the best and the last checkpoint, beside any that MMEngine's options ask for."""

import time
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, broadcast_object_list, master_only
from mmengine.hooks import CheckpointHook as StockCheckpointHook
from mmengine.runner import Runner

from ..checkpoints.format import BEST, FINISHED, LAST, POINTER, description, read_checkpoint
from ..core.errors import InputError, some_of
from ..core.files import atomic_write
from ..registry import HOOKS
from .finish import finish
from .loop import TrainLoop
from .metric import MERIT, merit_in
from .saving import save_run

_USUAL_KEYS = (MERIT, "coco/bbox_mAP")


@HOOKS.register_module()
class CheckpointHook(StockCheckpointHook):
    """Writes `last.pth`, to resume from, and `best.pth`, with the weights to use.

    Those are the final ones, unless earlier ones had a merit that was higher beyond chance.
    Each replaces its predecessor in one rename, so no moment is without a good checkpoint.

    Args:
        min_gap_s: The end of an epoch is not saved if the last save is more recent than this.
        max_gap_s: A long epoch is saved this often.
        stock: MMEngine's options, such as `interval` and `max_keep_ckpts`, which write its files
            too. The first metric of `save_best` then decides `best.pth`, by any margin.
    """

    best_ckpt_path: str | None

    def __init__(self, min_gap_s: float = 30, max_gap_s: float = 600, **stock: Any) -> None:
        super().__init__(**{"save_last": stock.get("interval", -1) > 0, **stock})
        remote = self.backend_args or self.file_client_args or "://" in str(self.out_dir)
        if self.args or remote:
            raise InputError(f"the checkpoint hook takes no {some_of(self.args) or 'remote store'}")
        self.min_gap_s, self.max_gap_s = min_gap_s, max_gap_s
        self._best: dict[str, float] = {}
        self._is_behind = False  # whether one of MMEngine's files is newer than last.pth

    def is_last_train_epoch(self, runner: Runner) -> bool:
        loop = runner.train_loop
        return loop.ended if isinstance(loop, TrainLoop) else runner.iter >= runner.max_iters

    def is_last_train_iter(self, runner: Runner) -> bool:
        loop = runner.train_loop
        if isinstance(loop, TrainLoop):
            return loop.stop_training or loop.steps_left == 1
        return super().is_last_train_iter(runner)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if isinstance(loop := runner._train_loop, TrainLoop):
            loop.resumed = description(checkpoint).get("loop")

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        for key, name in getattr(self, "best_ckpt_path_dict", {}).items():
            self.best_ckpt_path_dict[key] = name and str(Path(self.out_dir, Path(name).name))
        if name := getattr(self, "best_ckpt_path", None):  # a checkpoint keeps only the names
            self.best_ckpt_path = str(Path(self.out_dir, Path(name).name))

        self._saved_iter, self._saved_at = runner.iter, time.monotonic()
        self._has_saved = False
        best = Path(runner.work_dir, BEST)
        if runner.iter and best.is_file():  # it may be newer than the checkpoint resumed from
            self._best = read_checkpoint(best)["meta"].get("metrics", {})
        loop, finished = runner.train_loop, Path(runner.work_dir, FINISHED)
        if (
            getattr(loop, "schedule_ended", False)
            and Path(runner.work_dir, LAST).is_file()
            and not finished.is_file()
        ):
            loop.stop_training = True  # it was cut off in its last validation; only that is left
        barrier()
        finished.unlink(missing_ok=True)

    def after_planning(self, runner: Runner) -> None:
        """Scores `best.pth` again if this command validates on other images than the last did.

        `TrainLoop` calls this once it has fitted the validations into its time.
        """
        loop, weights = runner.train_loop, [None]
        if self._best and loop.validation_images and runner.rank == 0:
            best = read_checkpoint(Path(runner.work_dir, BEST))
            scored_on = best["meta"].get("validation_images", self._best.get("images"))
            if scored_on not in (None, loop.validation_images):
                weights = [best["state_dict"]]
        broadcast_object_list(weights)
        if weights[0] is not None:
            runner.logger.info(f"Scoring {BEST} again, on the images that this run validates on")
            self._best = loop.score_weights(weights[0])

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if time.monotonic() - self._saved_at >= self.max_gap_s or self._is_behind:
            self.write_last(runner)

    def after_train_epoch(self, runner: Runner) -> None:
        super().after_train_epoch(runner)
        due = not self._has_saved or time.monotonic() - self._saved_at >= self.min_gap_s
        if due or self._is_behind or self.is_last_train_epoch(runner):
            self.write_last(runner)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if not metrics or not runner.iter:  # a fine-tuning's start is scored, but is no result
            return
        if absent := [key for key in self.save_best or () if key not in ("auto", *metrics)]:
            raise InputError(f"save_best={absent[0]!r} is not one of {', '.join(metrics)}")
        super().after_val_epoch(runner, metrics)
        if self._keep_if_best(runner, metrics) and self.save_best:
            self.write_last(runner, again=True)  # so that a resumed run knows of the new best

    def after_train(self, runner: Runner) -> None:
        super().after_train(runner)
        finish(runner)

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        super()._save_checkpoint_with_step(runner, step, meta)
        self._is_behind = True

    @master_only
    def _keep_if_best(self, runner: Runner, metrics: dict[str, float]) -> bool:
        if self.save_best:
            key, merit = self.key_indicators[0], None
            sign = 1 if self.rules[0] == "greater" else -1
        else:
            key = next(key for key in (*_USUAL_KEYS, *metrics) if key in metrics)
            merit, sign = merit_in(metrics), 1
        score, record = metrics[key], self._best.get(key, metrics[key])
        ending = self.is_last_train_epoch(runner)
        margin = merit.margin if merit and ending else 0
        if better := sign * (score - record) + margin >= 0:
            self._best = dict(metrics)
            images = getattr(runner.train_loop, "validation_images", None)
            meta = {"metrics": metrics, "validation_images": images}
            save_run(runner, Path(runner.work_dir, BEST), meta, save_optimizer=False)
            runner.logger.info(f"Saved {BEST}, with {key} {score:.4f}")
        elif ending:
            runner.logger.info(
                f"{BEST} keeps earlier weights: their {key} is {record:.4f}, against {score:.4f}"
            )
        return better

    @master_only
    def write_last(self, runner: Runner, again: bool = False) -> None:
        """Writes `last.pth`, unless it is of this step already."""
        if again or runner.iter != self._saved_iter:
            save_run(runner, Path(runner.work_dir, LAST))
            with atomic_write(Path(runner.work_dir, POINTER)) as pointer:
                pointer.write(bytes(Path(runner.work_dir, LAST)))
            runner.logger.info(f"Saved {LAST} after {runner.iter} steps")
        self._saved_iter, self._saved_at = runner.iter, time.monotonic()
        self._has_saved, self._is_behind = True, False
