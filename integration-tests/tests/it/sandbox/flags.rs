//! `--read`, `--write` and `--env`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use lazaret_integration_tests::{Cmd, isolated_as_each_user};

use super::{assert_has, shell_with};

const KEY: &str = "the-real-key";

#[track_caller]
fn assert_refused(run: Cmd, cause: &str) {
    let run = run.output();
    assert_eq!((run.code, run.stdout.as_str()), (125, ""), "{}", run.stderr);
    assert_has(&run.stderr, cause);
    assert!(!run.stderr.contains(KEY), "{}", run.stderr);
}

#[test]
fn read_and_write_add_to_the_tasks_files() {
    isolated_as_each_user(|world| {
        for name in ["listed", "data", "more", "cache", "other"] {
            world.write(world.home().join(name).join("file"), format!("{name}\n"));
        }
        world.policy("tasks: {agent: {files: {read: [~/listed]}}}");
        let flags = ["--read", "~/data", "--read", "../home/more", "--write", "~/cache"];
        let script = "for name in listed data more cache other; do
            cat ~/$name/file; echo changed > ~/$name/file; done; true";
        assert_eq!(shell_with(world, &flags, script).ok(), "listed\ndata\nmore\ncache\n");
        let read = |name: &str| world.read(world.home().join(name).join("file"));
        assert_eq!(["data", "cache", "other"].map(read), ["data\n", "changed\n", "other\n"]);
    })
}

#[test]
fn env_sets_and_passes_variables_over_the_policys() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {env: {A: policy, B: policy, KEPT: policy}}}");
        let flags = ["A=first", "A= x=y ", "B", "EMPTY=", "UNSET"].map(|text| ["--env", text]);
        let script = r#"echo "$A|$B|$KEPT|${EMPTY-unset}|${UNSET-unset}|${OTHER-unset}""#;
        let run = shell_with(world, flags.as_flattened(), script);
        let run = run.envs([("B", "caller"), ("OTHER", "caller")]).output();
        assert_eq!(run.stdout, " x=y |caller|policy||unset|unset\n");
        assert_has(&run.stderr, "warning: UNSET is not set");
        assert_eq!(run.stderr.matches("warning").count(), 1);
    })
}

#[test]
fn bad_flag_is_refused_without_its_value() {
    isolated_as_each_user(|world| {
        world.policy("tasks: {agent: {tools: {echo: {commands: ['sh ...']}}}}");
        for (flags, cause) in [
            (&["--read", "*.pem"][..], "wildcard"),
            (&["--write", ""], "cannot be empty"),
            (&["--env", KEY], "takes NAME or NAME=VALUE"),
            (&["--env", "1A=the-real-key"], "takes NAME or NAME=VALUE"),
            (&["--env", "LATIN"], "the value of LATIN is not UTF-8"),
            (&["--tool", "echo", "--read", "."], "cannot be used with"),
            (&["--tool", "echo", "--write", "."], "cannot be used with"),
            (&["--tool", "echo", "--env", "A=the-real-key"], "cannot be used with"),
        ] {
            let run = shell_with(world, flags, "echo ran");
            assert_refused(run.env("LATIN", OsStr::from_bytes(b"the-real-key\xe9")), cause);
        }
    })
}

#[test]
fn env_never_passes_what_a_secret_is_read_from() {
    isolated_as_each_user(|world| {
        world.policy(
            "
            secrets:
              PLAIN: {from: 'env:SOURCE', to: [a.example.com]}
              PART: {from: 'env:JSON', field: key, to: [a.example.com]}
              STORED: {from: 'vault:kv/app#key', to: [a.example.com]}
              CLOUD: {from: 'aws:app', to: [a.example.com]}
            judges:
              guard: {api: openai, url: 'https://judge.example.com', model: m, policy: p, key: 'env:JUDGE'}
            tasks:
              agent: {tools: {ask: {commands: ['true'], presets: [groq]}}}
              other: {presets: [openai]}
            upstream:
              proxy: {url: 'http://proxy.example.com:3128', credentials: 'env:LOGIN'}
            ",
        );
        let run = |flag: &str| {
            shell_with(world, &["--task", "agent", "--preset", "xai", "--env", flag], "env")
        };
        let names = "SOURCE JSON VAULT_TOKEN AWS_SECRET_ACCESS_KEY JUDGE LOGIN OPENAI_API_KEY";
        for name in names.split(' ') {
            assert_refused(run(name).env(name, KEY), &format!("a secret is read from {name}"));
        }
        for name in ["GROQ_API_KEY", "XAI_API_KEY"] {
            assert_refused(run(name).env(name, KEY), "is both a variable and a secret");
        }
        let proxy =
            run("HTTPS_PROXY").env("HTTPS_PROXY", "http://me:the-real-key@proxy.example.com");
        assert_refused(proxy, "a secret is read from HTTPS_PROXY");
        for flag in ["COPY", "COPY=Bearer the-real-key"] {
            let copy = run(flag).envs([("SOURCE", KEY), ("COPY", KEY)]);
            assert_refused(copy, "COPY holds the secret in SOURCE");
        }
    })
}

#[test]
fn name_like_a_keys_gets_one_warning() {
    isolated_as_each_user(|world| {
        let names = ["NPM_TOKEN", "api_key", "CLIENT_SECRET", "PGPASSWORD", "MONKEY", "NPM_TOKEN"];
        let flags = names.map(|name| ["--env", name]);
        let run = shell_with(world, flags.as_flattened(), "printenv NPM_TOKEN");
        let run = run.envs(names.map(|name| (name, KEY))).output();
        assert_eq!(run.stdout.trim(), KEY);
        for name in &names[..4] {
            assert_has(&run.stderr, &format!("`--secret {name}=HOST`"));
        }
        assert_eq!(run.stderr.matches("enters the sandbox").count(), 4);
        assert!(!run.stderr.contains(KEY));
    })
}

/// `run` has a parser of its own, and `help` uses that of all commands.
#[test]
fn help_of_run_is_the_same_from_either_parser() {
    isolated_as_each_user(|world| {
        let help = world.lazaret(&["run", "--help"]).ok();
        assert_eq!(help, world.lazaret(&["help", "run"]).ok());
        assert_has(&help, "Arguments:\n  <COMMAND>...");
    })
}
