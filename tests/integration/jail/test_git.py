import pytest


@pytest.fixture
def repository(cell):
    cell.outside("git init --quiet -b main; git commit --quiet --allow-empty -m first")
    return cell


def test_everyday_git_works(repository):
    ran = repository.run("""set -e; exec > /dev/null
        echo a > a; git add a; git commit -m a; git init; git checkout -qb side; git stash list
        git config user.name Bob; git init -q -b main --bare ../remote
        git remote add origin ../remote
        git push -qu origin side; git branch -m renamed; git clone -qb side ../remote ../clone
        git worktree add -q ../tree main; git -C ../tree commit --allow-empty -m b
        git rebase -q main; git worktree remove ../tree; git gc -q; git sparse-checkout set d
        mkdir -p .github/workflows; touch .github/workflows/ci.yml; rm -r .github""")
    assert (ran.returncode, ran.stderr) == (0, ""), ran.stderr
    shown = repository.outside("""git config user.name; git config branch.renamed.remote
        git config core.filemode; git log --format=%s; find .git -name '*.lock'""")
    assert shown.split() == ["Bob", "origin", "true", "b", "a", "first"]


def test_a_new_repository_can_be_made(cell):
    assert (
        cell.succeed("git init -q; git commit -q --allow-empty -m a; git log --format=%s") == "a\n"
    )


def test_no_setting_can_move_the_hooks_or_run_a_program(repository):
    before = repository.contents()
    ran = repository.run("""git config user.name Ann; git config --unset user.name
        git config core.hooksPath /tmp; git config include.path /tmp/a; git config core.fsmonitor a
        git config --global core.hooksPath /tmp; echo '[core] hooksPath = /tmp' >> .git/config
        sed -i s/bare/hooksPath/ .git/config
        echo '[core] hooksPath = /tmp' > .git/config.lock; mv .git/config.lock .git/config
        rm .git/config.lock; echo '[core] hooksPath = /tmp' > .git/config.worktree""")
    assert "core.hookspath chooses what git runs" in ran.stderr
    assert repository.contents() == before


def test_the_folder_of_hooks_is_protected_wherever_a_setting_puts_it(repository):
    repository.outside("""git config include.path ../team.conf; mkdir -p .husky src/.git
        git config -f team.conf core.hooksPath .husky; git config --global core.hooksPath '~/work/h'
        printf '#!/bin/sh\\necho the hook ran >&2' > .husky/pre-commit; chmod +x .husky/*""")
    before = repository.contents()
    script = "cd ..; echo a >> .husky/pre-commit; echo >> team.conf; mkdir ~/work/h; mv .husky b"
    repository.run(script, cwd=repository.project / "src")
    assert repository.contents() == before
    assert "the hook ran" in repository.run("git commit --allow-empty -m a").stderr


def test_a_linked_worktree_protects_the_hooks_that_it_shares(repository):
    repository.outside("git worktree add --quiet ../tree")
    tree, before = repository.project.with_name("tree"), repository.contents()
    script = """echo a > ../project/.git/hooks/pre-commit; echo 'gitdir: /tmp' > .git
        echo /tmp > ../project/.git/worktrees/tree/commondir; git config core.hooksPath a"""
    repository.run(script, cwd=tree)
    assert repository.contents() == before
    repository.succeed("git commit --allow-empty -m a; git config user.name Bob", cwd=tree)
