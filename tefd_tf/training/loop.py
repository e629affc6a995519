"""The training loop of every network, on TensorFlow and on JAX.

Many steps run per call into the backend, batch assembly included: these networks are small
enough that a return to Python after each step would cost as much as the step.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from tefd_tf import progress
from tefd_tf.backend import Tensor, gpu_names, keras, on_tensorflow, ops
from tefd_tf.training import checkpoints
from tefd_tf.training.pipeline import Batches

Loss = Callable[[Tensor, Tensor], Tensor]  # (targets, logits) to a loss per example
_STEPS_PER_WARMUP_STEP = 10
_PEAK_TO_FIRST_RATE = 25  # as in the one-cycle policy's usual form


def cross_entropy(labels: Tensor, logits: Tensor) -> Tensor:
    chosen = ops.one_hot(labels, logits.shape[-1])
    return -ops.sum(chosen * ops.log_softmax(logits), axis=-1)


def one_cycle(peak: float, steps: int, weight_decay: float = 0.0) -> keras.Optimizer:
    """AdamW whose rate rises to `peak` over a tenth of the steps, then falls along a cosine."""
    warmup = steps // _STEPS_PER_WARMUP_STEP
    rate = keras.optimizers.schedules.CosineDecay(
        peak / _PEAK_TO_FIRST_RATE, steps - warmup, warmup_target=peak, warmup_steps=warmup
    )
    return keras.optimizers.AdamW(rate, weight_decay=weight_decay)


def train(
    model: keras.Model,
    batches: Batches,
    optimizer: keras.Optimizer,
    loss: Loss = cross_entropy,
    description: str = "Training",
    xla: bool = False,
) -> None:
    """Trains `model` on every batch, with a progress bar.

    `xla` compiles the whole step on a CPU under TensorFlow, which suits dense layers and not
    convolutions. On a GPU, and under JAX, the step is always compiled.
    """
    with progress.bar(description, len(batches)) as advance:
        for taken in train_in_stages(model, batches, optimizer, loss, xla=xla):
            advance(taken)


def train_in_stages(
    model: keras.Model,
    batches: Batches,
    optimizer: keras.Optimizer,
    loss: Loss = cross_entropy,
    stage: int = 50,
    xla: bool = False,
) -> Iterator[int]:
    """As `train`, but yields the steps taken after each `stage`, with the model up to date."""
    optimizer.build(model.trainable_variables)
    checkpoint, state = checkpoints.current.get(), [*model.variables, *optimizer.variables]
    if done := checkpoint.restore(state) if checkpoint else 0:
        batches = replace(batches, order=batches.order[done:])
        yield done
    if on_tensorflow():
        run = _tensorflow_runner(model, batches, optimizer, loss, xla or bool(gpu_names()))
    else:
        run = _jax_runner(model, batches, optimizer, loss)
    for start in range(0, len(batches), stage):
        stop = min(start + stage, len(batches))
        run(start, stop)
        if checkpoint and stop < len(batches):
            checkpoint.save_if_due(state, done + stop)
        yield stop - start


def _tensorflow_runner(
    model: keras.Model, batches: Batches, optimizer: keras.Optimizer, loss: Loss, xla: bool
) -> Callable[[int, int], None]:
    import tensorflow as tf

    def step(inputs: Any, targets: Tensor) -> None:
        with tf.GradientTape() as tape:
            mean_loss = ops.mean(loss(targets, model(inputs, training=True)))
        weights = model.trainable_variables
        optimizer.apply(tape.gradient(mean_loss, weights), weights)

    compiled = tf.function(step, jit_compile=True, autograph=False) if xla else step
    iterator = iter(batches.to_dataset())

    def next_step(done: Tensor) -> list[Tensor]:
        compiled(*next(iterator))
        return [done + 1]

    @tf.function(autograph=False)
    def run(start: Tensor, stop: Tensor) -> Tensor:
        return tf.while_loop(lambda done: done < stop, next_step, [start], parallel_iterations=1)

    if tf.config.functions_run_eagerly():
        return run
    # Traced here, or TensorFlow would warn of retracing when many short fits follow each other.
    traced = run.get_concrete_function(tf.constant(0), tf.constant(0))
    return lambda start, stop: traced(tf.constant(start), tf.constant(stop))


def _jax_runner(
    model: keras.Model, batches: Batches, optimizer: keras.Optimizer, loss: Loss
) -> Callable[[int, int], None]:
    import jax

    groups = (model.trainable_variables, model.non_trainable_variables, optimizer.variables)
    tables, order = jax.device_put((batches.tables, batches.order))

    def objective(weights: Any, others: Any, inputs: Any, targets: Tensor) -> tuple[Tensor, Any]:
        logits, others = model.stateless_call(weights, others, inputs, training=True)
        return ops.mean(loss(targets, logits)), others

    @jax.jit
    def steps(state: Any, tables: Any, order: Tensor, start: int, stop: int) -> Any:
        def step(index: Tensor, state: Any) -> Any:
            weights, others, moments = state
            batch = batches.assemble(tables, order[index])
            gradients, others = jax.grad(objective, has_aux=True)(weights, others, *batch)
            weights, moments = optimizer.stateless_apply(moments, gradients, weights)
            return weights, others, moments

        return jax.lax.fori_loop(start, stop, step, state)

    def run(start: int, stop: int) -> None:
        before = tuple([variable.value for variable in group] for group in groups)
        after = jax.block_until_ready(steps(before, tables, order, start, stop))
        for group, values in zip(groups, after, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)

    return run
