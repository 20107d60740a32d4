from benchmarks import commands


def test_every_command_is_timed():
    assert commands.untimed_commands() == set()


def test_a_command_that_is_not_timed_is_noticed(monkeypatch):
    others = [case for case in commands.ON_A_STACK if case.command != "feed tasks"]
    monkeypatch.setattr(commands, "ON_A_STACK", others)
    assert commands.untimed_commands() == {"feed tasks"}
