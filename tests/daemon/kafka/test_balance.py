from hypothesis import given, settings
from hypothesis import strategies as st

from topowatchd.sources.kafka.balance import Member, Verdict, balance, verdicts
from topowatchd.sources.kafka.protocol import Claim

partitions = st.tuples(st.sampled_from("abcd"), st.integers(0, 3))
claims = st.lists(st.builds(Claim, st.lists(partitions, min_size=1, max_size=3).map(tuple), st.integers(0, 9)))


def singles(count):
    return [Claim((("t", number),), 1) for number in range(count)]


@settings(derandomize=True, deadline=None)
@given(claims, st.lists(st.tuples(st.sets(partitions), st.integers(-1, 3)), min_size=1, max_size=4))
def test_every_claim_goes_whole_to_exactly_one_member(wanted, histories):
    shares = balance({str(name): Member(wanted, *history) for name, history in enumerate(histories)})
    for claim in wanted:
        holders = [share for share in shares.values() if share & set(claim.partitions)]
        assert len(holders) == 1
        assert holders[0] >= set(claim.partitions)


def test_a_newcomer_takes_its_share_and_nothing_else_moves():
    before = balance({name: Member(singles(12), set(), -1) for name in "ab"})
    after = balance({name: Member(singles(12), before.get(name, set()), 1) for name in "abc"})
    assert [len(share) for share in after.values()] == [4, 4, 4]
    assert after["a"] < before["a"] and after["b"] < before["b"]


def test_the_latest_owner_keeps_an_indivisible_claim():
    whole = {("t", 0), ("t", 1)}
    wanted = [Claim(tuple(whole), 1)]
    members = {"new": Member(wanted, set(), -1), "stale": Member(wanted, whole, 3), "zlatest": Member(wanted, whole, 7)}
    assert balance(members) == {"new": set(), "stale": set(), "zlatest": whole}


def test_work_is_shared_by_weight():
    wanted = [Claim((("big", 0),), 300), *(Claim((("small", number),), 100) for number in range(3))]
    assert sorted(map(len, balance({name: Member(wanted, set(), -1) for name in "ab"}).values())) == [1, 3]


def test_a_member_gets_only_topics_that_its_config_has():
    members = {"old": Member(singles(1), set(), -1), "new": Member([*singles(1), Claim((("u", 0),), 5)], set(), -1)}
    assert balance(members) == {"old": {("t", 0)}, "new": {("u", 0)}}


def test_one_replica_is_told_of_all_streams_that_run():
    claims = [Claim((("topic", number),), 1, (name,)) for number, name in enumerate(["core", "west"])]
    members = {name: Member(claims, set(), -1) for name in "abc"}
    told = [Verdict.decode(verdict.encode()) for verdict in verdicts(members, balance(members)).values()]
    assert [it for it in told if it != Verdict()] == [Verdict(run_anywhere={"core", "west"})]
