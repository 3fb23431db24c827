from roost.model.overlay import Member, NetworkEntry, Overlay, PeerEntry, ServiceEntry, updated


def overlay(**entries):
    return Overlay(cluster_range="198.18.0.0/15", **entries)


def test_changes_replace_entries_and_removals_take_them_out():
    member = Member(id="a", node_id="n1", attachments=())
    view = overlay(peers=(PeerEntry("n1", "h", 1), PeerEntry("n2", "h2", 2)), members=(member,))
    fenced = PeerEntry("n1", "h", 1, fenced=True)
    news = overlay(peers=(fenced,), removed_peers=("n2",), removed_members=("a",))
    assert updated(view, news) == overlay(peers=(fenced,))


def test_a_name_and_an_address_may_go_and_come_back_in_one_message():
    old = ServiceEntry("app", "web", 7)
    view = overlay(networks=(NetworkEntry("app", "10.0.0.0/24", 1),), services=(old,))
    new = {
        "networks": (NetworkEntry("app", "10.1.0.0/24", 2),),
        "services": (ServiceEntry("app", "db", 7),),
    }
    news = overlay(**new, removed_networks=("app",), removed_services=(old,))
    assert updated(view, news) == overlay(**new)
