import asyncio

from toolwharf.core.slots import STALL_SECONDS, CallSlots


async def test_a_burst_queues_while_calls_keep_ending_and_is_refused_once_they_stop():
    times = [0]
    slots = CallSlots(1, clock=lambda: times[-1])
    assert await slots.take(15)
    for _ in range(3):
        times.append(times[-1] + STALL_SECONDS - 1)
        waiting = asyncio.create_task(slots.take(15))
        await asyncio.sleep(0)
        slots.give_back()
        assert await waiting
    assert not await slots.take(0)
    times.append(times[-1] + STALL_SECONDS)
    assert not await slots.take(15)
