//! One running proxy.

use std::collections::HashMap;
use std::fs::{self, File};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Child;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazaret_integration_tests::load::{Caller, HOST, REAL_KEY, Usage, block_on};
use lazaret_integration_tests::{Cmd, World, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::contender::{Contender, write_keys};

const PLACEHOLDER: &str = "sk-fake-0000000000000000000000000000000000000000";

/// Where the benchmark runs.
pub(crate) struct Stage<'w> {
    pub(crate) world: &'w World,
    pub(crate) origin: IpAddr,
}

/// A proxy that has carried one request. Dropping it ends it and removes its files.
pub(crate) struct Proxy {
    pub(crate) contender: Contender,
    pub(crate) caller: Caller,
    pub(crate) usage: Usage,
    pub(crate) cores: Vec<usize>,
    process: Child,
    folder: PathBuf,
}

impl Stage<'_> {
    /// A client with no proxy.
    pub(crate) fn direct(&self) -> Caller {
        Caller::new((self.origin, 443).into(), &self.world.authority().pem(), REAL_KEY)
    }

    /// `taskset`, ready for a program that may use these cores.
    pub(crate) fn on(&self, cores: &[usize]) -> Cmd {
        let list: Vec<_> = cores.iter().map(ToString::to_string).collect();
        self.world.command("taskset").args(["--cpu-list", &list.join(",")])
    }
}

impl Proxy {
    pub(crate) fn start(stage: &Stage, contender: Contender, cores: &[usize]) -> Self {
        let world = stage.world;
        let free = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr());
        let listen = free.expect("a free port");
        let folder = world.work().join(listen.port().to_string());
        // mitmproxy needs this name, and the others take any.
        let (file, output) = (folder.join("config.yaml"), folder.join("output"));
        let blanks = [
            ("{listen}", listen.to_string()),
            ("{cores}", cores.len().to_string()),
            ("{folder}", folder.display().to_string()),
            ("{file}", file.display().to_string()),
            ("{roots}", world.ca_file().display().to_string()),
            ("{dns}", world.dns().address().ip().to_string()),
            ("{origin}", stage.origin.to_string()),
            ("{host}", HOST.into()),
            ("{key}", REAL_KEY.into()),
            ("{placeholder}", PLACEHOLDER.into()),
        ];
        let fill = |text: &str| {
            blanks.iter().fold(text.to_owned(), |text, (blank, value)| text.replace(blank, value))
        };
        let recipe = contender.recipe(cores.len());
        world.write(&file, fill(&recipe.configuration));
        write_keys(world, &folder);

        let log = File::create(&output).expect("a file for the output");
        let command = stage.on(cores).arg(contender.program(world)).env("KEY", REAL_KEY);
        let mut command = command.args(recipe.arguments.split(' ').map(fill)).into_std();
        command.stdout(log.try_clone().expect("a second descriptor")).stderr(log);
        let mut process = command.spawn().expect("taskset, from util-linux");
        wait_until(contender.name(), || {
            let said = world.read(&output);
            assert!(matches!(process.try_wait(), Ok(None)), "{} ended:\n{said}", contender.name());
            if contender.is_lazaret() || contender == Contender::Nono {
                said.contains("listening on")
            } else {
                TcpStream::connect(listen).is_ok()
            }
        });

        let direct = Caller::new(listen, &world.authority().pem(), PLACEHOLDER);
        let caller = match contender {
            Contender::Nginx | Contender::NginxMainline | Contender::Haproxy => direct,
            Contender::Nono => {
                let said = world.read(&output);
                sandbox(world, listen, said.rsplit("listening on").next().unwrap_or_default())
            }
            Contender::Squid | Contender::Mitmproxy => direct.tunnelled(""),
            Contender::Lazaret | Contender::LargePolicy | Contender::Guarded => {
                let env = ["env", "--task", "agent", "--format", "json", "--policy"];
                sandbox(world, listen, &world.lazaret(&env).arg(&file).ok())
            }
        };
        block_on(async { caller.open().await.download(1).await });
        Self { contender, caller, usage: Usage(process.id()), cores: cores.into(), process, folder }
    }

    fn kill(&mut self) {
        for id in self.usage.processes().into_iter().filter_map(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(id, Signal::KILL);
        }
        let _ = self.process.wait();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // A build that takes a profile writes it as it exits.
        if self.contender.is_lazaret() && !std::thread::panicking() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        } else {
            self.kill();
        }
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// A client with the token and the placeholder among these variables, which are in JSON.
fn sandbox(world: &World, listen: SocketAddr, variables: &str) -> Caller {
    let variables: HashMap<String, String> =
        serde_json::from_str(variables).expect("one flat object");
    let url = variables["HTTPS_PROXY"].trim_start_matches("http://");
    let token = BASE64_STANDARD.encode(url.rsplit_once('@').expect("a token").0);
    Caller::new(listen, &world.read(&variables["SSL_CERT_FILE"]), &variables["KEY"])
        .tunnelled(&format!("Proxy-Authorization: Basic {token}\r\n"))
}
