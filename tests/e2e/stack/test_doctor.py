import json

from perdure_sandbox.layers import probe


def doctor(stack, **settings):
    env = {**stack.env, "PERDURE_LAYERS_OFF": "", "PERDURE_LAYERS_REQUIRED": "", **settings}
    result = stack.cli("doctor", "--json", check=False, env=env)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert all(check["fix"] for check in report["checks"] if check["grade"] != "ok")
    return report["ok"], {check["name"]: check for check in report["checks"]}


def test_a_running_stack_is_healthy_with_the_layers_that_the_host_has(stack):
    ok, checks = doctor(stack)
    assert ok
    for name in ("nats-server", "PostgreSQL", "home", "stack", "jail"):
        assert checks[name]["grade"] == "ok"
    for layer, support in probe().items():
        assert (checks[f"{layer} layer"]["grade"] == "ok") == support.available
    assert "interpreter layer" in checks["a tool's hosts"]["detail"]
    assert stack.url in stack.cli("doctor").stdout


def test_layers_that_are_switched_off_enforce_nothing(new_stack):
    stack = new_stack(start=False)
    ok, checks = doctor(stack, PERDURE_LAYERS_OFF="interpreter,kernel")
    assert ok
    assert "switched off" in checks["interpreter layer"]["detail"]
    assert "not enforced" in checks["a tool's hosts"]["detail"]
    assert "not enforced" in checks["a tool's ports"]["detail"]
    assert not stack.home.exists()


def test_a_required_layer_that_is_off_fails(new_stack):
    stack = new_stack(start=False)
    ok, checks = doctor(stack, PERDURE_LAYERS_OFF="kernel", PERDURE_LAYERS_REQUIRED="kernel")
    assert not ok
    assert checks["kernel layer"]["grade"] == "failed"


def test_a_misspelt_layer_and_an_unusable_home_are_both_reported(new_stack):
    stack = new_stack(start=False)
    stack.home.touch()
    ok, checks = doctor(stack, PERDURE_LAYERS_OFF="kernal")
    assert not ok
    assert "kernal" in checks["PERDURE_LAYERS_OFF"]["detail"]
    assert "not a folder" in checks["home"]["detail"]


def test_a_faulty_jail_policy_and_a_missing_vm_image_are_reported(new_stack, tmp_path):
    stack = new_stack(start=False)
    (stack.home / "guard").mkdir(parents=True)
    (stack.home / "guard" / "jail.yaml").write_text("deny_reed: [.env]")
    _, checks = doctor(stack, PERDURE_SANDBOX_IMAGE=str(tmp_path))
    assert "deny_read" in checks["jail"]["detail"]
    assert checks["sandbox"]["detail"] == f"there is no guest image in {tmp_path}"
    assert "perdure sandbox build" in checks["sandbox"]["fix"]
