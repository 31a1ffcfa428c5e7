//! OpenSSH and git, against a real sshd.

use std::path::PathBuf;

use lazaret_integration_tests::{UNPRIVILEGED, tools_folder};

use super::*;

const HOST: &str = "git.example.com";
/// The login of the unprivileged user, which is the only one that its sshd can let in.
pub(super) const LOGIN: &str = "tester@git.example.com";

/// Makes a key in the home folder, which no sandbox sees.
pub(super) fn make_key(world: &World, name: &str, flags: &[&str]) -> PathBuf {
    let path = world.home().join(name);
    world
        .command("ssh-keygen")
        .args(["-q", "-N", "", "-C", name, "-f"])
        .arg(&path)
        .args(flags)
        .ok();
    path
}

fn public_key(world: &World, name: &str) -> String {
    world.read(world.home().join(format!("{name}.pub")))
}

/// It shows the key `host_key`, and lets in every key in the home folder.
fn sshd_for(world: &World, names: &[&str], host_key: &str, settings: &str) -> Option<Running> {
    let (sshd, home) = (pinned_tool("sshd")?.canonicalize().ok()?, world.home());
    world.write("../home/authorized", world.command("sh").args(["-c", "cat ~/*.pub"]).ok());
    let config = format!(
        "ListenAddress {}\nHostKey {home}/{host_key}\nAuthorizedKeysFile {home}/authorized\nStrictModes no\n\
         PidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPerSourcePenalties no\n{settings}",
        world.public_address(names),
        home = home.display()
    );
    let command = world
        .command(sshd)
        .args(["-D", "-e", "-f"])
        .arg(world.write(format!("../home/{host_key}.conf"), config));
    let server = world.outside(|| command.spawn());
    server.wait_for_stderr("Server listening");
    Some(server)
}

/// A server whose key is in `known_hosts`, and the key `deploy` for it.
pub(crate) fn server(world: &World) -> Option<Running> {
    tool("ssh-keygen")?;
    world.name_the_user();
    for name in ["host", "deploy"] {
        make_key(world, name, &["-t", "ed25519"]);
    }
    world.write("../home/known_hosts", format!("{HOST} {}", public_key(world, "host")));
    sshd_for(world, &[HOST], "host", "")
}

fn policy(world: &World, secret: &str, task: &str) {
    world.policy(&format!(
        "secrets: {{KEY: {{{secret}}}}}\ntasks: {{agent: {{secrets: [KEY], {task}}}}}\n\
         upstream:\n  known_hosts: [../home/known_hosts]"
    ));
}

fn allow(world: &World, source: &str) {
    policy(
        world,
        &format!("from: '{source}', to: ['ssh://{LOGIN}']"),
        &format!("allow: ['ssh://{LOGIN}']"),
    );
}

fn ssh(world: &World, arguments: &str) -> Cmd {
    inside(world, &format!("ssh -o BatchMode=yes {arguments}"))
}

#[test]
fn git_clones_and_pushes_with_a_key_that_is_not_in_the_sandbox() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, "file:../home/deploy");
        let remote = world.root().join("tmp/remote.git");
        world.command("git").args(["init", "-q", "--bare", "-b", "main"]).arg(&remote).ok();
        let script = format!(
            "set -e; git clone -q {LOGIN}:{} app; cd app; git -c user.name=A -c user.email=a@example.com commit -qm pushed --allow-empty
             git push -q origin HEAD:main; ssh-add -L; env | grep ^KEY= || cat ../../home/deploy || true
             {}/ssh/bin/ssh -F /etc/ssh/ssh_config {LOGIN} id -u",
            remote.display(),
            tools_folder().display()
        );
        let listed = public_key(world, "deploy").replace(" deploy", " KEY");
        assert_eq!(inside(world, &script).ok(), format!("{listed}{UNPRIVILEGED}\n"));
        assert!(world.command("git").arg("-C").arg(remote).arg("log").ok().contains("pushed"));
        let signed = json!({"action_summary": "sign login", "host": HOST, "user": "tester", "secrets": ["KEY"], "kind": "request"});
        assert_eq!(world.audit().matching(&signed).len(), 3);
    });
}

#[test]
fn first_steps_work_or_say_what_is_missing() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let key =
            format!("from: 'file:../home/deploy', to: ['ssh://{LOGIN}', 'ssh://git@github.com']");
        policy(world, &key, "allow: []");
        assert_fails(&ssh(world, LOGIN).output(), &format!("--allow 'ssh://{HOST}'"));

        let own = public_key(world, "host");
        world.write(
            "../home/known_hosts",
            format!("old 1024 35 1234\nunrelated.example {own}{HOST} {own}"),
        );
        policy(
            world,
            &key,
            "presets: ['github:acme/app'], allow: ['ssh://*.example.com', 'ssh://github.com']",
        );
        let script = format!(
            "ssh {HOST} id -un; cut -d' ' -f1 /run/lazaret/known_hosts; git ls-remote --get-url git@github.com:a"
        );
        let finished = inside(world, &script).output();
        assert_eq!(finished.stdout, format!("tester\n{HOST}\ngit@github.com:a\n"), "{finished:?}");
        assert!(finished.stderr.contains("known_hosts has no key for ssh://github.com"));
    });
}

#[test]
fn keys_of_every_kind_work_for_the_client_and_the_host() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let kinds = [
            "rsa -b 2048",
            "rsa -b 2048 -m PEM",
            "ecdsa -b 256 -m PKCS8",
            "ecdsa -b 384 -m PEM",
            "ecdsa -b 521",
        ];
        for (number, kind) in kinds.iter().enumerate() {
            let name = format!("key{number}");
            let path =
                make_key(world, &name, &Vec::from_iter(["-t"].into_iter().chain(kind.split(' '))));
            let _server = sshd_for(world, &[HOST], &name, "");
            world.write("../home/known_hosts", format!("{HOST} {}", public_key(world, &name)));
            world.command("ssh-keygen").args(["-q", "-H", "-f", "../home/known_hosts"]).ok();
            world.write(
                "../home/saved",
                format!("\u{feff}{}\r\n", world.read(path).replace('\n', "\r\n")),
            );
            allow(world, "file:../home/saved");
            assert_eq!(ssh(world, &format!("{LOGIN} echo {name}")).ok(), format!("{name}\n"));
        }
        world
            .command("ssh-keygen")
            .args(["-qp", "-N", "a passphrase", "-f", "../home/deploy"])
            .ok();
        for (file, cause) in
            [("deploy", "has a passphrase"), ("deploy.pub", "holds no private key")]
        {
            allow(world, &format!("file:../home/{file}"));
            assert_fails(&inside(world, "true").output(), cause);
        }
    });
}

#[test]
fn agent_signs_only_for_the_secrets_user_at_a_host_whose_key_is_known() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        make_key(world, "other", &["-t", "ed25519"]);
        let other = sshd_for(world, &["other.example.com"], "other", "").unwrap();
        let known = world.read("../home/known_hosts");
        world.write(
            "../home/known_hosts",
            format!("{known}other.example.com {}", public_key(world, "other")),
        );
        let refusal = |reason: &str, arguments: &str| {
            let before = world.audit().matching(&json!({"reason": reason})).len();
            let careless = "-o StrictHostKeyChecking=no -o GlobalKnownHostsFile=none -o UserKnownHostsFile=/dev/null";
            assert_fails(
                &ssh(world, &format!("{careless} {arguments} true")).output(),
                "agent refused operation",
            );
            assert_eq!(world.audit().matching(&json!({"reason": reason})).len(), before + 1);
        };
        let key_for = |to: &str| format!("from: 'file:../home/deploy', to: ['ssh://{to}']");
        policy(world, &key_for(LOGIN), "allow: ['ssh://*.example.com']");
        refusal("host_mismatch", "tester@other.example.com");
        policy(world, &key_for("git@git.example.com"), "allow: ['ssh://*.example.com']");
        refusal("secret_misuse", LOGIN);
        policy(world, &key_for(LOGIN), "allow: ['ssh://git@git.example.com']");
        refusal("not_allowed", LOGIN);
        policy(
            world,
            &key_for("tester@*.example.com"),
            "allow: ['ssh://*.example.com'], deny: ['ssh://tester@other.example.com']",
        );
        refusal("denied_by_rule", "tester@other.example.com");
        assert_eq!(ssh(world, &format!("{LOGIN} echo in")).ok(), "in\n");

        // Hosts that share a key cannot be told apart.
        world.dns().set(
            "alias.example.com",
            &[world.command("getent").args(["hosts", HOST]).ok().split(' ').next().unwrap()],
        );
        let before = world.read("../home/known_hosts");
        world.write(
            "../home/known_hosts",
            format!("{before}alias.example.com {}", public_key(world, "host")),
        );
        policy(
            world,
            &key_for(LOGIN),
            "allow: ['ssh://git.example.com', 'ssh://alias.example.com'], deny: ['ssh://tester@alias.example.com']",
        );
        refusal("denied_by_rule", "tester@alias.example.com");
        policy(world, &key_for("tester@*.example.com"), "allow: ['ssh://*.example.com']");

        // The server cannot use the agent that is forwarded to it.
        let found = world.command("getent").args(["hosts", HOST]).ok();
        let address = found.split(' ').next().unwrap();
        let onward = format!(
            "-A {LOGIN} ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null {address} true"
        );
        assert_fails(&ssh(world, &onward).output(), "agent refused operation");
        assert!(world.audit().text().contains("has been forwarded\""));

        // Another server has taken the name.
        let impostor = sshd_for(world, &[HOST], "other", "").unwrap();
        allow(world, "file:../home/deploy");
        refusal("host_mismatch", LOGIN);
        assert!(![other, impostor].iter().any(|it| it.stderr().contains("Accepted publickey")));
    });
}

#[test]
fn binding_that_the_hosts_key_has_not_signed_gets_no_signature() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, "file:../home/deploy");
        let script = r#"
import base64, os, socket, struct, sys
string = lambda *parts: b"".join(struct.pack(">I", len(part)) + part for part in parts)
host, key = (base64.b64decode(line.split()[1]) for line in sys.argv[1:])
agent = socket.socket(socket.AF_UNIX)
agent.connect(os.environ["SSH_AUTH_SOCK"])
login = string(b"session") + b"\x32" + string(b"tester", b"ssh-connection", b"publickey") + b"\1" + string(b"ssh-ed25519", key)
bind = b"\x1b" + string(b"session-bind@openssh.com", host, b"session", string(b"ssh-ed25519", bytes(64))) + b"\0"
for message in (bind, b"\x0d" + string(key, login) + bytes(4)):
    agent.sendall(string(message))
    print(agent.recv(1000)[4])
"#;
        let keys = ["host", "deploy"].map(|name| public_key(world, name));
        assert_eq!(world.run(&["--", "python3", "-c", script]).args(keys).ok(), "5\n5\n");
    });
}

#[test]
fn host_with_a_certificate_is_known_by_its_authority_until_that_is_revoked() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        make_key(world, "authority", &["-t", "ed25519"]);
        let certified_for = |name: &str, validity: &str| {
            let flags = [
                "-qh",
                "-s",
                "../home/authority",
                "-I",
                "a",
                "-n",
                name,
                "-V",
                validity,
                "../home/host.pub",
            ];
            world.command("ssh-keygen").args(flags).ok();
            sshd_for(
                world,
                &[HOST],
                "host",
                &format!("HostCertificate {}/host-cert.pub", world.home().display()),
            )
        };
        let authority = public_key(world, "authority");
        world.write("../home/known_hosts", format!("@cert-authority *.example.com {authority}"));
        allow(world, "file:../home/deploy");
        let careless = "-o StrictHostKeyChecking=no -o GlobalKnownHostsFile=none -o UserKnownHostsFile=/dev/null -o HostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com";
        let log_in = || ssh(world, &format!("{careless} {LOGIN} true")).output();
        for (name, validity) in [("other.example.com", "-1h:+1h"), (HOST, "-2h:-1h")] {
            let _server = certified_for(name, validity);
            assert_fails(&log_in(), "host_mismatch");
        }
        let _server = certified_for(HOST, "-1h:+1h");
        assert_eq!(ssh(world, &format!("{LOGIN} echo in")).ok(), "in\n");
        world.write(
            "../home/known_hosts",
            format!("@cert-authority * {authority}@revoked * {authority}"),
        );
        assert_fails(&log_in(), "host_mismatch");
    });
}

#[test]
fn key_can_stay_in_the_users_own_agent_whose_others_stay_out_of_reach() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let socket = world.root().join("tmp/agent");
        let agent = world.command("ssh-agent").args(["-D", "-a"]).arg(&socket).spawn();
        agent.wait_for_stdout("Agent pid");
        // The agent's own limit holds only if it is told of the session.
        let flags =
            ["-q", "-H", "../home/known_hosts", "-h", LOGIN, "../home/deploy", "../home/host"];
        world.command("ssh-add").args(flags).env("SSH_AUTH_SOCK", &socket).ok();
        let run = |script: &str| inside(world, script).env("SSH_AUTH_SOCK", &socket).output();
        allow(world, "ssh-agent");
        assert_fails(&run("true"), "name one of the agent's keys: ssh-agent:SHA256:");
        allow(world, "ssh-agent:deploy");
        let script = format!(
            "ssh {LOGIN} echo in; ssh-add -D; ssh-add -l | wc -l; SSH_AUTH_SOCK={} ssh-add -l",
            socket.display()
        );
        let finished = run(&script);
        assert_eq!((&*finished.stdout, finished.code), ("in\n1\n", 2), "{finished:?}");
    });
}

#[test]
fn key_signs_commits_on_request_and_nothing_else() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        world.write("../home/.gitconfig", "[user]\nname = A\nemail = a@example.com\nsigningkey = 0123ABCD\n[tag]\ngpgsign = true\n[gpg \"ssh\"]\nallowedSignersFile = ~/signers\n");
        world.write("../home/signers", format!("a@example.com {}", public_key(world, "deploy")));
        world.command("git").args(["init", "-q"]).ok();
        policy(world, "from: 'file:../home/deploy', to: [], sign_commits: true", "allow: []");
        let verify = "git verify-commit HEAD";
        inside(
            world,
            &format!("git commit -qm signed --allow-empty && git tag -am plain v1 && {verify}"),
        )
        .ok();
        world.command("sh").args(["-c", verify]).ok();
        let tree = world.command("git").args(["rev-parse", "HEAD^{tree}"]).ok();
        world.audit().wait_for(json!({"action_summary": format!("sign commit of tree {}", tree.trim()), "secrets": ["KEY"]}));

        assert_fails(
            &inside(world, "git tag -sm release v2 && git cat-file tag v2 | grep SIGNATURE")
                .output(),
            "it is no git commit",
        );
        let by_hand = "ssh-add -L > key.pub && ssh-keygen -Y sign -n git -f key.pub key.pub";
        assert_fails(&inside(world, by_hand).output(), "agent refused operation");

        policy(world, "from: 'env:UNSET', optional: true, to: [], sign_commits: true", "allow: []");
        inside(world, "git commit -qm unsigned --allow-empty").ok();

        allow(world, "file:../home/deploy");
        let signer = format!(
            "git cat-file commit HEAD > commit && {} -Y sign commit",
            world.binary().display()
        );
        let run = world.run(&["--read"]).arg(world.binary()).args(["--", "sh", "-c", &signer]);
        assert_fails(&run.output(), "no secret of the task has `sign_commits`");
    });
}

#[test]
fn ssh_works_through_a_gateway_which_can_ask_first_and_revoke() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        let key = format!("from: 'file:../home/deploy', to: ['ssh://{LOGIN}']");
        policy(world, &key, &format!("allow: [{{url: 'ssh://{LOGIN}', ask: true}}]"));
        let (gateway, admin) = gateway(world);
        let (sandbox, socket) = (gateway.sandbox(), world.root().join("tmp/agent"));
        let listen = format!("--listen=unix:{}", socket.display());
        let agent = sandbox.command(world.binary()).args(["connect", "ssh-agent", &listen]).spawn();
        agent.wait_for_stderr("listening on");
        let ssh = |words: &[&str]| {
            let options = [
                format!("-oProxyCommand={} connect %h:%p", world.binary().display()),
                "-oUserKnownHostsFile=../home/known_hosts".into(),
            ];
            sandbox.command("ssh").env("SSH_AUTH_SOCK", &socket).args(options).args(words).spawn()
        };
        assert_fails(&ssh(&["other.example.com"]).wait(), "does not allow this host");
        let declined = ssh(&[LOGIN, "true"]);
        assert_eq!(answer(&admin, "deny")["url"], format!("ssh://{HOST}"));
        assert_eq!(declined.wait().code, 255);
        // A session that has come by another way.
        let directly = || {
            let ssh = sandbox.command("ssh").env("SSH_AUTH_SOCK", &socket);
            ssh.args(["-oUserKnownHostsFile=../home/known_hosts", LOGIN, "true"]).spawn()
        };
        let declined = directly();
        assert_eq!(answer(&admin, "deny")["url"], format!("ssh://{LOGIN}"));
        assert_fails(&declined.wait(), "agent refused operation");

        let session = ssh(&[LOGIN, "echo in; sleep 300"]);
        answer(&admin, "once");
        session.wait_for_stdout("in");
        let another = directly();
        answer(&admin, "deny");
        assert_eq!(another.wait().code, 255);
        admin.post(&format!("/v1/sandboxes/{}/revoke", sandbox.var("LAZARET_SANDBOX")), "{}");
        assert_eq!(session.wait().code, 255);
        agent.signal(rustix::process::Signal::TERM);
        assert!(agent.wait().code == 0 && !socket.exists());
    });
}
