//! Moving files into a governed sandbox, and out of it.

use std::os::unix::fs::{PermissionsExt, symlink};

use lazaret_integration_tests::{isolated, isolated_as_each_user, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::Harness;
use super::index_and_tools;
use crate::sandbox::assert_has;

const HARNESS: &str = include_str!("../../../../examples/harness/harness.py");
const POLICY: &str = include_str!("../../../../examples/harness/lazaret.yaml");

fn json_of(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn files_go_in_and_come_out_whole() {
    isolated_as_each_user(|world| {
        index_and_tools(world, "");
        let harness = Harness::start(world, &json!({}));
        let content: Vec<u8> = (0..3_000_000_u32).map(|n| (n % 251) as u8).collect();
        harness.files("PUT", "in/a+b%20").args(["-T", "-"]).stdin(&*content).ok();
        assert_eq!(harness.shell("test", "cat 'in/a b ' > in/copy").end, json!({"exit": 0}));
        harness.files("GET", "./in/copy").args(["-o", "copy"]).ok();
        assert!(std::fs::read(world.work().join("copy")).unwrap() == content);
        world
            .audit()
            .wait_for(json!({"kind": "admin", "detail": "the file ./in/copy was read (3 MB)"}));

        let is_executable = |query| {
            harness.files("PUT", query).args(["-d", "x"]).ok();
            harness.folder.join("run").metadata().unwrap().permissions().mode() & 0o100 != 0
        };
        let queries = ["run", "run&executable=true", "run", "run&executable=false"];
        assert_eq!(queries.map(is_executable), [false, true, true, false]);

        harness.files("DELETE", "in/a+b%20").ok();
        let entries = json!([{"name": "copy", "type": "file", "size": 3_000_000}]);
        assert_eq!(json_of(&harness.files("GET", "in").ok())["entries"], entries);
        let written = json_of(&harness.files("PUT", ".envrc").args(["-d", "x"]).ok());
        assert_eq!(written["review"], json!([".envrc"]));
    });
}

#[test]
fn caller_reaches_no_file_that_the_task_cannot() {
    isolated(|world| {
        index_and_tools(world, "files: {hide: [private], read: [docs]}");
        for path in [".env", "private/plan", "docs/guide", "../home/outside"] {
            world.write(path, "unchanged");
        }
        world.command("git").args(["init", "-q"]).ok();
        world.command("mkfifo").arg("pipe").ok();
        symlink("../home", world.work().join("up")).unwrap();
        symlink(".env", world.work().join("link")).unwrap();
        let harness = Harness::start(world, &json!({"working_folder": world.work()}));
        for (method, path, why) in [
            ("GET", ".env", "hidden"),
            ("GET", ".ENV", "hidden"),
            ("GET", "private/plan", "hidden"),
            ("GET", "private", "hidden"),
            ("GET", "link", "symbolic link"),
            ("GET", "up/outside", "link"),
            ("GET", "../home/outside", "no `..`"),
            ("GET", "/etc/passwd", "in the working folder"),
            ("GET", "pipe", "hidden"),
            ("GET", "absent", "no such file"),
            ("PUT", "docs/guide", "read-only"),
            ("PUT", "docs/new/page", "read-only"),
            ("PUT", ".git/hooks/pre-commit", "the task"),
            ("PUT", ".git/config", "the task"),
            ("PUT", "lazaret.yaml", "read-only"),
            ("PUT", "up/outside", "link"),
            ("PUT", "link", "link"),
            ("PUT", ".", "working folder"),
            ("DELETE", ".env", "hidden"),
            ("DELETE", "docs/guide", "read-only"),
            ("DELETE", "link", "link"),
        ] {
            let answer = json_of(&harness.files(method, path).args(["-d", "x"]).ok());
            assert_has(&format!("{method} {path}: {}", answer["error"]["message"]), why);
        }
        for path in [".env", "docs/guide", "../home/outside"] {
            assert_eq!(world.read(path), "unchanged");
        }
        assert_eq!(harness.files("GET", "docs/guide").ok(), "unchanged");
    });
}

#[test]
fn upload_that_fails_leaves_the_old_file_and_nothing_else() {
    isolated(|world| {
        index_and_tools(world, "limits: {disk: 1MiB}");
        let harness = Harness::start(world, &json!({}));
        let names = || harness.folder.read_dir().unwrap().count();
        harness.files("PUT", "a").args(["-d", "old"]).ok();
        world.write("large", vec![0; (1 << 20) + 1]);
        assert_has(
            &harness.files("PUT", "a").args(["-T", "large"]).output().stdout,
            "at most 1 MiB",
        );

        let cut = harness.files("PUT", "a").args(["-H", "content-length: 99", "-d", "new"]).spawn();
        wait_until("the upload to begin", || names() == 2);
        cut.signal(Signal::KILL);
        wait_until("its file to go", || names() == 1);
        assert_eq!(harness.files("GET", "a").ok(), "old");
    });
}

#[test]
fn example_harness_tells_its_model_what_was_refused() {
    isolated(|world| {
        world.policy(POLICY);
        world.write("harness.py", HARNESS);
        world.write("app/sum.py", "def add(a, b): return a + b");
        let test = "import os, unittest\nfrom app.sum import add\nclass T(unittest.TestCase):\n \
            def test_add(self): assert add(1, 2) == 3\n \
            def test_write(self): self.assertRaises(OSError, open, 'app/sum.py', 'w')\n \
            def test_shell(self): assert os.system('true') == 0\n";
        world.write("test_app.py", test);
        let socket = world.home().join("admin.sock");
        let _gateway = world.serve_with(|it| it.arg(format!("--admin=unix:{}", socket.display())));
        let harness = world.command("python3").arg("harness.py").arg(&socket);
        let ran = harness.args(["test_app.py", "app/sum.py"]).output();
        assert_eq!(ran.code, 1, "{ran:?}");
        assert_has(&ran.stdout, "FAILED (failures=1)");
        assert_has(&ran.stdout, "[exit 1] The policy does not let this tool start /");
    });
}
