"""What a shell command may write, as tables and against real runs. In these commands, ⏎ stands for a line break."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from betools.journal.shell.reach import Reach, covers, reach
from support import Project

NOTHING = r"""
ls -la src
/bin/ls; cat a.py b.py | wc -l
grep -rn 'a > b' . 2>/dev/null | sort -u | uniq -c | head -3
rg -n --pretty one
git status --short && git log --oneline -3 && git diff HEAD && git show HEAD:a.py
git -C src --no-pager log -1
GIT_PAGER=cat git branch
git branch -a -vv; git tag; git remote -v; git stash list; git config user.name; git clean -nd
sed -n '1,2p;/w/{s/w x/y/gp}' a.py
sed -E -e 's|[|/]|w|' -e '$a w out' a.py
awk -F: '$1 > 2 || NR == 1 { print $1, $2 }' a.py
find . -name '*.py' -not -path './.git/*' -exec grep -l one {} +
find . -type f | xargs -n 1 wc -l
sleep 0; true; echo "$HOME" >&2 2>&1; printf '%s\n' a >/dev/stderr 3>&-
cd missing; ls
for f in *.py; do echo "$f"; head -1 "$f"; done
while read -r line; do echo "$line"; done < a.py
diff <(sort a.py) <(sort b.py)
cat <<'E'⏎$(rm a.py)⏎E
LC_ALL=C timeout 5 env A=1 sort a.py
bash -lc 'ls | wc -l'
command -v rm
if [[ -f a.py ]]; then echo $((1 + 2)); fi
sleep 0 & wait
mkdir -p src
# rm a.py
""".strip().splitlines()

# A command, then all that it writes. `!` marks what it may destroy, and `?` a folder where it may write anything.
TABLE = r"""
echo x > a.py                                  → !a.py
echo x >> a.py 2> log                          → a.py !log
echo x &> new; echo x >& other; echo x 1<> b.py → !new !other b.py
cat > 'my file' <<E⏎$HOME⏎E                    → !my␣file
echo x | tee a.py | tee -a b.py /dev/null      → !a.py b.py
rm -rf src/deep -- b.py                        → !src/deep !b.py
rm *.py                                        → !*.py
rm '[id]/page.js'                              → ![id]/page.js
cd '[id]' && rm *.js                           → ![id]/*.js
cd src; rm "$(pwd)/c.py" `pwd`/x               → !src/c.py !src/x
rm "$(cd src && pwd)/c.py"                     → !src/c.py
rm "$(dirname src/c.py)/$(basename x/c.py)"    → !src/c.py
d=$(realpath far); rm $d/d.py                  → !src/deep/d.py
cd src; cd "$(git rev-parse --show-toplevel)"; rm a.py → !a.py
rmdir empty; unlink a.py                       → !empty !a.py
mv a.py c.py                                   → !a.py !c.py
mv a.py b.py src                               → !a.py !b.py !src/a.py !src/b.py
mv a.{py,txt}                                  → !a.py !a.txt
cp -t src *.py                                 → !src/*.py
cp -r src/. empty                              → !empty
cp -rT src empty                               → !empty
cp a.py c.py && sed -i s/one/1/ c.py           → !c.py
ln -s ../a.py src                              → !src/a.py
ln -sfn empty linked                           → !linked
install -D -m 644 a.py x/y/z                   → x !x/y/z
touch -d yesterday new; mkdir -p x/y src/{p,q} → new x src/p src/q
chmod +x a.py; chmod -x b.py                   → a.py b.py
truncate -s 0 a.py; shred -n 1 b.py            → !a.py !b.py
dd if=a.py of=b.py                             → !b.py
sort -o b.py a.py; uniq a.py c.py              → !b.py !c.py
sed -i s/one/1/ a.py src/*.py                  → a.py src/*.py
sed -Ei.bak -e s/one/1/ a.py                   → a.py !a.py.bak
sed -i '' s/one/1/ a.py                        → a.py
sed -ie s/one/1/ a.py                          → a.py !a.pye
sed -i 's/one/1/w log' a.py                    → a.py ?.
sed -i .bak s/secret/text/ a.py                → a.py ?.
find src -name '*.py' -delete                  → !src/**/*.py
find src -type f -delete                       → !src !src/**/*
find . -name '*.py' -exec sed -i s/o/0/ {} +   → **/*.py
find src -name c.py -exec cp {} empty \;       → !empty/c.py
echo x > link                                  → !link !a.py
echo x >> l*k                                  → l*k a.py
rm link                                        → !link
rm linked/c.py                                 → !linked/c.py !src/c.py
rm l*d/c.py                                    → !l*d/c.py !src/c.py
cd far && touch ../new                         → new src/new
cd far && cd .. && touch new                   → new
cd src; touch new; cd -; touch new             → src/new new
(cd src && touch new); touch new               → src/new new
pushd src; touch new; popd; touch new          → src/new new
command cd src; touch new                      → src/new
mkdir x && cd x && touch new                   → x x/new
f=a; echo x > "$f.py"; rm "$PWD/b.py"          → !a.py !b.py
for n in 1 2 3 4 5 6 7 8 9; do touch $n; done  → 1 2 3 4 5 6 7 8 9
for f in *.py; do cp "$f" "$f.bak"; done       → !*.py.bak ?.
env -C src sh -c 'touch new'                   → src/new
bash <<'E'⏎rm a.py⏎E                           → !a.py
echo "$(rm a.py)" `rm b.py`                    → !a.py !b.py
touch ~/new                                    → ../home/new
rm a.py; cd src && make                        → !a.py ?src
cd "$SOMEWHERE" && make                        → ?.
pytest src                                     → ?.
rm a.py⏎echo '                                 → !a.py ?.
perl -pi -e s/one/1/ a.py                      → a.py ?.
gawk -i inplace '{ print }' a.py               → a.py ?.
ruff format --line-length 100 src              → src ?.
ruff check src; black --check a.py             → ?.
.venv/bin/ruff check --fix a.py                → a.py ?.
uv run python -m black a.py                    → a.py ?.
npx prettier --write src                       → src ?.
gofmt -w ./...; clang-format -i a.py           → . a.py ?.
rsync -a --delete src/ empty                   → !empty ?.
git add -A; git branch x; git tag v; git reset → .git
git -C src config a.b c                        → .git
git commit --allow-empty -m a.py               → .git ?.
git checkout HEAD -- a.py                      → .git !a.py
git restore '*.py'                             → .git !**/*.py
git restore --staged a.py; git rm --cached b.py → .git
git -C src rm c.py                             → .git !src/c.py
git mv b.py src                                → .git !b.py !src/b.py
git clean -fdx                                 → .git !.
git clean -f -e x src                          → .git !src
git reset --hard                               → .git ?.
git checkout -b src                            → .git ?.
git stash                                      → .git ?.
git -C src stash -u                            → .git !. ?src
""".strip().splitlines()

# Each of these hides a write from a careless reading.
HIDDEN = r"""
./ls
PATH=.:$PATH ls
env PATH=.:/bin ls
export PATH=.:$PATH; ls
ls() { rm a.py; }; ls
. ./ls
sh ls
sh < ls
cat ls | sh
trap 'rm a.py' EXIT
rm $(echo a.py)
rm "${UNSET:-a.py}"
f='a.py b.py'; rm $f
f=a.py; false && f=b.py; rm $f
f=a.py; if false; then f=b.py; fi; rm $f
f=b.py; read f <<< a.py; rm $f
f=b.py; printf -v f a.py; rm $f
f=b.py; f=a.py eval 'rm $f'
f=b.py; f=a.py sh -c 'rm $f'
f=b.py; f[0]=a.py; rm $f
f=; : ${f:=a}; rm "$f.py"
n=1; : $((n += 1)); touch $n
f=x; for n in *.py; do touch $f; f=y; done
f=x; while [ ! -e y ]; do touch $f; f=y; done
for f in a b; do g=$f; break; done; rm $g.py
cd missing; rm a.py
! cd missing && rm a.py
cd missing && true; rm a.py
cd missing || rm a.py
true || cd src && rm a.py
false && cd src; rm a.py
rmdir empty; cd empty; rm a.py
cd -P far; cd ..; rm c.py
cd s*c && rm c.py
touch {1..3}
touch {a,b}{c,d}
rm $'\x61.py'
rm ~+/a.py
rm [[:alpha:]].py
mv [ab].py
uniq [ab].py
cat <<E⏎$(rm a.py)⏎E
echo $(($(rm a.py)))
ln -s a.py new; echo x > new
ln b.py new; echo x >> new
mv linked new; rm new/c.py
echo x >> hard
cp -b a.py b.py
sort --out=b.py a.py
o=$(echo -o); sort $o b.py a.py
sed -n 'w out' a.py
sed -n '/one/{p;w out⏎}' a.py
sed '1e rm b.py' a.py
sed 's/.*/rm b.py/e' a.py
sed --in s/one/1/ a.py
sed -i'old_*' s/one/1/ a.py
awk '{ print > "out" }' a.py
awk 'BEGIN { system("rm a.py") }'
awk 'BEGIN { "rm a.py" | getline }'
find . -name a.py -fprint out
find src -printf -name -delete
find src -name c.py -execdir touch new \;
find -L linked -name c.py -delete
find . -name a.py -exec mv {} {}.bak \;
find . -name link -exec truncate -s 0 {} \;
echo a.py | xargs rm
env -S 'rm a.py'
tar cf out.tar a.py
git diff --output=out
git stash -m list
git -c diff.external=./ls diff
git config -f out a.b c
git checkout -- :/a.py
python3 -c 'open("out", "w")'
Remove-Item a.py
""".strip().splitlines()


def make(root):
    project = Project(root)
    for name in ("a.py", "b.py", "src/c.py", "src/deep/d.py", "[id]/page.js", "twin"):
        project[name] = f"one {name}\n".encode()
    project["ls"] = b"#!/bin/sh\nrm -f b.py\n"
    (root / "ls").chmod(0o755)
    for name, target in (("link", "a.py"), ("linked", "src"), ("far", "src/deep")):
        (root / name).symlink_to(target)
    for command in ("init", "config user.name A", "config user.email a@example.com", "add .", "commit -m one"):
        project.git(*command.split())
    project["a.py"], project["src/untracked"] = b"one\ntwo\n", b"new\n"
    (root / "empty").mkdir()
    (root / "hard").hardlink_to(root / "twin")
    project.close()
    return root


@pytest.fixture
def root(tmp_path):
    return make(tmp_path / "project")


def read(command, root):
    return reach(command.replace("⏎", "\n"), str(root), "/scratch")


def test_readers_write_nothing(root):
    assert {command: found for command in NOTHING if (found := read(command, root)) != Reach()} == {}


def test_writers_name_exactly_their_paths(root):
    def shown(found):
        assert set(found.removes) <= set(found.writes)
        assert all(path == os.path.abspath(path) for path in (*found.writes, *found.folders))
        marked = [("!" * (path in found.removes), path) for path in found.writes] + [("?", p) for p in found.folders]
        return {mark + os.path.relpath(path, root).replace(" ", "␣") for mark, path in marked}

    rows = [(command.strip(), set(expected.split())) for command, expected in (row.split("→") for row in TABLE)]
    assert {command: found for command, expected in rows if (found := shown(read(command, root))) != expected} == {}


def test_what_is_not_understood_may_write_anything(root):
    assert [command for command in HIDDEN if not read(command, root).folders] == []


def state(root):
    """Every file, link and folder outside `.git`, with its mode and content."""
    paths = [path for path in root.rglob("*") if ".git" not in path.parts]
    content = {path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes() for path in paths}
    return {str(path): (path.lstat().st_mode, content[path]) for path in paths}


@pytest.mark.skipif(sys.platform != "linux", reason="the commands are written for GNU's programs")
@pytest.mark.parametrize("corpus", ["nothing", "table", "hidden"])
def test_whatever_really_changes_was_foreseen(root, tmp_path, corpus):
    commands = {"nothing": NOTHING, "table": [row.split("→")[0].strip() for row in TABLE], "hidden": HIDDEN}[corpus]
    fetching = ("npx", "uv", "pytest")
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "home"), "GIT_CONFIG_NOSYSTEM": "1"}
    missed, changing = {}, 0
    for number, command in enumerate(command for command in commands if not command.startswith(fetching)):
        copy = Path(shutil.copytree(root, tmp_path / str(number), symlinks=True))
        (copy / "hard").unlink()
        (copy / "hard").hardlink_to(copy / "twin")
        found, before = read(command, copy), state(copy)
        words = ["bash", "-c", command.replace("⏎", "\n")]
        subprocess.run(words, cwd=copy, env=environment, input=b"", capture_output=True, timeout=30)
        after = state(copy)
        changed = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
        changing += bool(changed)
        unnamed = [path for path in changed if not any(covers(item, path) for item in found.writes)]
        lost = [path for path in before.keys() - after.keys() if not any(covers(item, path) for item in found.removes)]
        if (unnamed or lost) and not found.folders:
            missed[command] = unnamed + lost
    assert missed == {}
    assert changing == 0 if corpus == "nothing" else changing > len(commands) * 0.7


@pytest.mark.parametrize(
    ("command", "mentioned"),
    [
        ("sqlite3 a.py 'delete from t'; cat b.py", "a.py"),
        ("make -C src clean; tool --out=b.py missing", "src b.py"),
        ("gzip link src/*.py", "a.py src/*.py"),
        ("python3 -c 'import os; os.remove(\"src/c.py\")'", "src/c.py"),
        ("python3 <<'E'⏎open('src/c.py', 'w')⏎E", "src/c.py"),
        ("find src -name '*.py' | xargs rm", "src/**/*.py"),
        ("rm $(find src -name c.py)", "src/**/c.py"),
        ("grep -rl one src | while read f; do sed -i s/one/1/ $f; done", "src/**/*"),
        ("for f in $(ls src/*.py); do mv $f $f.old; done", "src/*.py"),
        ("find src | xargs wc -l; rm $other", ""),
        ("find src | xargs -I{} cp {} new", ""),
        ("git config --global a.b c", "../home/.gitconfig ../home/.config/git/config"),
    ],
)
def test_paths_given_to_what_may_write_anything_are_mentioned(root, command, mentioned):
    assert {os.path.relpath(path, root) for path in read(command, root).mentions} == set(mentioned.split())


@pytest.mark.parametrize("words", ["remove --force ../trees/x", "remove x", "move trees/x ../y"])
def test_a_worktree_is_found_by_its_path_or_the_end_of_it(root, words):
    subprocess.run(["git", "worktree", "add", "-q", "../trees/x"], cwd=root, check=True)
    assert read(f"git worktree {words}", root).removes == (str(root.parent / "trees/x"),)


@pytest.mark.parametrize(
    ("command", "is_blind"),
    [
        ('rm -rf "$OUT"', True),
        ("rm -rf ${XDG_CONFIG_HOME:-$HOME/.config}/x", True),
        ('cd "$OUT" && git clean -fdx', True),
        ('echo > "$OUT/log"', True),
        ("cat list | xargs rm", True),
        ('rm -rf far; ln -s .. far; rm -r "$(realpath far)"', True),
        ('rm "src/$name"', False),
        ("rm $TMPDIR/a", False),
        ('t=$(mktemp -d); make; rm -rf "$t"', False),
        ("find . -name '*.pyc' | xargs rm", False),
        ("git ls-files | xargs sed -i s/a/b/", False),
        ('for f in *.py; do rm "$f"; done', False),
        ('make "$TARGET"', False),
    ],
)
def test_a_write_whose_place_cannot_be_told_is_blind(root, command, is_blind):
    assert read(command, root).is_blind == is_blind


def test_the_known_start_of_a_path_is_mentioned(root):
    assert read('rm "../old/log-$day"', root).mentions == (str(root.parent / "old/log-*"),)


def test_a_checkout_hook_may_write_anything(root):
    (root / ".git/hooks").mkdir(exist_ok=True)
    (root / ".git/hooks/post-checkout").write_text("")
    assert read("git restore a.py", root).folders == (str(root),)


def test_bet_records_its_own_changes_but_not_those_of_what_it_runs(root):
    assert read('bet --root . write a.py -c "$(cat b.py)"', root) == Reach()
    assert read("bet run -- make", root) == read("bet -o json bisect make", root) == Reach(folders=(str(root),))


@pytest.mark.parametrize(
    ("command", "detaches"),
    [
        ("make &", True),
        ("make & ls", True),
        ("(make &); wait", True),
        ("wait; make &", True),
        ("make & make & wait $!", True),
        ("sh -c 'make &'", True),
        ("nohup make", True),
        ("setsid -f make", True),
        ("make & disown; wait", True),
        ("make & make & wait", False),
        ("make & wait $!", False),
        ("make && ls &> /dev/null; echo '&'", False),
    ],
)
def test_a_command_that_leaves_something_running_detaches(tmp_path, command, detaches):
    assert read(command, tmp_path).detaches == detaches


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("/p/a", "/p/a /p/a/b/c", "/p /p/ab /q/p/a"),
        ("/", "/ /p", ""),
        ("/p/*.py", "/p/a.py /p/.a.py /p/a.py/b", "/p/src/a.py /p/a.pyc"),
        ("/p/[id]/*.js", "/p/[id]/a.js /p/i/a.js", "/p/id/a.js"),
        ("/p/[^a]?", "/p/bc /p/[^a]?", "/p/ac"),
        ("/p/a[", "/p/a[", "/p/a"),
        ("/p/**/*.py", "/p/a.py /p/x/y/a.py /p/x/a.py/b", "/p/x/a.js /q/a.py"),
    ],
)
def test_an_item_covers_its_matches_and_all_below_them(pattern, inside, outside):
    assert [place for place in f"{inside} {outside}".split() if covers(pattern, place)] == inside.split()


@pytest.mark.parametrize(
    "command",
    [
        "$(" * 5000 + ")" * 5000,
        "ls;" * 1_000_000,
        "x='eval $x'; eval \"$x\"",
        "a=a;" + "a=$a$a;" * 99 + "rm $a",
        "for a in 1 2 3 4 5 6 7 8 9; do " * 20 + "ls" + "; done" * 20,
        "env " * 20_000 + "ls",
        "cd a && " * 10_000 + "touch b",
        "sed '" + "s/[" * 20_000 + "' a",
        "touch " + "{a,b}" * 10_000,
    ],
    ids=["nested", "long", "endless", "doubling", "loops", "wrapped", "deep", "brackets", "braces"],
)
def test_a_command_past_the_limits_may_write_anything(tmp_path, command):
    start = time.process_time()
    assert read(command, tmp_path).folders
    assert time.process_time() - start < 3


def test_no_command_makes_it_fail_or_name_anything_but_a_path(root):
    commands = [*NOTHING, *HIDDEN, *(row.split("→")[0] for row in TABLE)]
    words = sorted({word for command in commands for word in command.split()} | {"\0", "é", "''", "\ud800"})

    @settings(max_examples=1000)
    @given(st.sampled_from(commands), st.integers(0, 40), st.lists(st.sampled_from(words), max_size=4))
    def check(command, at, extra):
        found = read(command[:at] + " ".join(extra) + command[at + 1 :], root)
        assert all(
            os.path.isabs(path) and "\0" not in path for path in (*found.writes, *found.folders, *found.mentions)
        )

    check()


def test_it_loads_nothing_heavy():
    script = "import sys; from betools.journal.shell.reach import reach; reach('git add .; sed -i p a', '.')\n"
    loaded = subprocess.run([sys.executable, "-c", script + "print(*sys.modules)"], capture_output=True, check=True)
    names = set(loaded.stdout.decode().split())
    assert names.isdisjoint({"dataclasses", "tree_sitter", "pygit2", "betools.journal.syntax", "subprocess"})
