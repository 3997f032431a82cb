"""What a guard has found on its machine, for people."""

from typing import Any

from perdure_cli import output


def show_scan(scan: dict[str, Any]) -> None:
    output.say(f"Wired: {', '.join(client['name'] for client in scan['clients']) or 'none'}")
    for client in scan["clients"]:
        if client["fault"]:
            output.say(f"  {client['name']}: {client['fault']}. {client['fix']}")
    for quiet in scan["quiet"]:
        output.say(
            f"Inline enforcement quiet: {quiet['client'] or 'proxied traffic'}, since "
            f"{quiet['since']}. {quiet['fix']}"
        )
    unseen = "" if scan["processes_scanned"] else " (processes were not looked at)"
    output.say(f"Shadow AI{unseen}:{'' if scan['shadow'] else ' none'}")
    for tool in scan["shadow"]:
        how = " and ".join(state for state in ("installed", "running") if tool[state])
        fix = f" Wire it with `perdure guard install {tool['name']}`." * tool["can_be_wired"]
        output.say(f"  {tool['name']}: {how}.{fix}")
    output.say(f"Config findings:{'' if scan['findings'] else ' none'}")
    if scan["findings"]:
        output.print_list(scan["findings"], ("kind", "name", "where", "file"))
    if scan["findings_left_out"]:
        output.say(f"And {scan['findings_left_out']:,} more.")
