from types import SimpleNamespace

from pnka.engine.scheduler import by_urgency

FIGURE, TABLE, ATTACK, TRAINING = (
    SimpleNamespace(name=name, step=SimpleNamespace(heavy=heavy))
    for name, heavy in (("figure", False), ("table", False), ("attack", True), ("training", True))
)


def test_one_worker_takes_quick_stages_and_the_others_heavy_ones():
    ready = [ATTACK, FIGURE, TABLE]
    assert by_urgency(ready, []) == by_urgency(ready, [TRAINING]) == [FIGURE, ATTACK, TABLE]
    assert by_urgency([TABLE, ATTACK], [FIGURE]) == [ATTACK, TABLE]
