//! Runs one shell script as a client, in either of the two ways to use Lazaret.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use lazaret_integration_tests::{
    Running, World, fixtures, isolated, isolated_unprivileged, tools_folder,
};
use rustix::process::Signal;

/// The only key that the origins accept.
pub(super) const REAL_KEY: &str = "real-key-0123456789abcdefghij";

/// A prefix that leaves a command no way to find the proxy.
pub(super) const UNSET_PROXY: &str =
    "env -u HTTPS_PROXY -u https_proxy -u HTTP_PROXY -u http_proxy";

/// What a client sees where an origin repeats [`REAL_KEY`].
pub(super) fn mask() -> String {
    "*".repeat(REAL_KEY.len())
}

pub(super) struct Scene<'w> {
    pub(super) world: &'w World,
    mode: Mode,
    /// The variable in which Lazaret finds the real key, and the client its placeholder.
    key_variable: Cell<&'static str>,
    /// Lazaret's further variables.
    outside: RefCell<Vec<(&'static str, OsString)>>,
}

enum Mode {
    Run,
    /// With these further arguments.
    Serve(&'static [&'static str]),
}

impl Scene<'_> {
    /// Plays `case` with its clients inside `lazaret run`. Must be a test's only statement.
    pub(super) fn under_run(case: impl FnOnce(&Scene)) {
        Self::play(Mode::Run, case);
    }

    /// Like [`Self::under_run`], for a caller who is not root.
    pub(super) fn under_run_unprivileged(case: impl FnOnce(&Scene)) {
        isolated_unprivileged(|world| case(&Scene::new(world, Mode::Run)));
    }

    /// Plays `case` with its clients given only the output of `lazaret env`.
    pub(super) fn through_serve(case: impl FnOnce(&Scene)) {
        Self::play(Mode::Serve(&[]), case);
    }

    /// Like [`Self::through_serve`], with a gateway that asks for no token.
    pub(super) fn through_sidecar(case: impl FnOnce(&Scene)) {
        Self::play(Mode::Serve(&["--task", "agent"]), case);
    }

    fn play(mode: Mode, case: impl FnOnce(&Scene)) {
        isolated(|world| case(&Scene::new(world, mode)));
    }

    fn new(world: &World, mode: Mode) -> Scene<'_> {
        Scene { world, mode, key_variable: Cell::new("API_KEY"), outside: RefCell::default() }
    }

    /// Allows `host`, and swaps `API_KEY` toward it.
    pub(super) fn grant(&self, host: &str) {
        self.world.policy(&format!(
            "
            secrets:
              API_KEY: {{from: 'env:API_KEY', to: [{host}]}}
            tasks:
              agent: {{allow: [{host}], secrets: [API_KEY]}}
            "
        ));
    }

    /// Allows only these built-in presets, parted by commas, whose key is in `key_variable`.
    pub(super) fn grant_preset(&self, presets: &str, key_variable: &'static str) {
        self.world.policy(&format!("tasks:\n  agent:\n    presets: [{presets}]"));
        self.key_variable.set(key_variable);
    }

    /// Gives Lazaret one more variable.
    pub(super) fn set_outside(&self, name: &'static str, value: impl Into<OsString>) {
        self.outside.borrow_mut().push((name, value.into()));
    }

    /// Starts `fixtures/origins/PROGRAM` as `host`. `None` means that the test was skipped.
    pub(super) fn start_origin(&self, program: &str, host: &str) -> Option<Running> {
        self.world.start_origin(program, host, REAL_KEY)
    }

    /// Copies `fixtures/clients/NAME` to the working folder, as a sandbox may not see the checkout.
    pub(super) fn add_client(&self, name: &str) {
        self.world.write(name, fs::read(fixtures().join("clients").join(name)).unwrap());
    }

    /// Runs a script that must succeed without ever showing the real key, and returns its output.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        let mut variables = self.outside.borrow().clone();
        variables.push((self.key_variable.get(), REAL_KEY.into()));
        let finished = match self.mode {
            Mode::Run => (self.world.run(&["--", "sh", "-ec", script]))
                .envs(variables)
                .env("PATH", client_path())
                .output(),
            Mode::Serve(args) => {
                let gateway = self.world.serve_with(|serve| serve.args(args).envs(variables));
                let shell = gateway.sandbox().command("sh").env("PATH", client_path());
                let finished = shell.args(["-ec", script]).output();
                // So that its trail is whole.
                gateway.process.signal(Signal::TERM);
                gateway.process.wait();
                finished
            }
        };
        let audit = self.world.audit().text();
        assert_eq!(finished.code, 0, "{}\nthe audit trail:\n{audit}", finished.stdout);
        for text in [&finished.stdout, &finished.stderr, &audit] {
            assert!(!text.contains(REAL_KEY), "the real key appears in: {text}");
        }
        finished.stdout
    }
}

/// The test tools, the system, and the Rust toolchain that built this test.
pub(crate) fn client_path() -> String {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let tools = tools_folder().join("bin");
    format!("{}:/usr/local/bin:/usr/bin:/bin:{}", tools.display(), toolchain.display())
}
