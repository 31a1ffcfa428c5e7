//! A real PostgreSQL outside, which takes only TLS. It needs the unprivileged user.

use std::path::PathBuf;

use crate::{Cmd, Running, World, pinned_tool};

/// How each role logs in. The first line that fits counts.
const ACCESS: &str = "local all all trust\nhostssl all by_token all password\n\
    hostssl all by_md5 all md5\nhostssl all by_certificate all cert\nhostssl all all all scram-sha-256\n";

/// It serves the database `app` at [`Self::HOST`]. Its superuser is `postgres`.
pub struct Postgres<'w> {
    world: &'w World,
    folder: PathBuf,
    /// Its log is the standard error.
    pub process: Running,
}

impl<'w> Postgres<'w> {
    /// Its name.
    pub const HOST: &'static str = "db.example.com";

    /// Returns once it takes connections. `settings` are `NAME=VALUE`.
    pub fn start(world: &'w World, settings: &[&str]) -> Option<Self> {
        let (initdb, server) = (pinned_tool("initdb")?, pinned_tool("postgres")?);
        world.name_the_user();
        let folder = world.root().join("tmp/postgres");
        let flags = ["--no-sync", "--no-locale", "--encoding=UTF8", "--username=postgres", "-D"];
        world.command(initdb).args(flags).arg(&folder).ok();
        let identity = world.authority().issue(&[Self::HOST]);
        world.write(folder.join("server.crt"), identity.pem());
        world.write_private(folder.join("server.key"), identity.key_pem());
        world.write(folder.join("pg_hba.conf"), ACCESS);

        let own = [
            format!("listen_addresses={}", world.public_address(&[Self::HOST])),
            format!("unix_socket_directories={}", folder.display()),
            format!("ssl_ca_file={}", world.ca_file().display()),
        ];
        let usual = [
            "ssl=on",
            "fsync=off",
            "shared_buffers=32MB",
            "dynamic_shared_memory_type=mmap",
            "shared_memory_type=mmap",
        ];
        let all = own.iter().map(String::as_str).chain(usual).chain(settings.iter().copied());
        let command =
            world.command(server).arg("-D").arg(&folder).args(all.flat_map(|it| ["-c", it]));
        let process = world.outside(|| command.spawn());
        process.wait_for_stderr("ready to accept connections");
        let server = Self { world, folder, process };
        server.admin("psql").args(["-d", "postgres", "-c", "CREATE DATABASE app"]).ok();
        Some(server)
    }

    /// One of PostgreSQL's programs, as the superuser and without Lazaret.
    pub fn admin(&self, program: &str) -> Cmd {
        let command = self.world.command(pinned_tool(program).expect("it comes with the server"));
        command.env("PGHOST", &self.folder).envs([("PGUSER", "postgres"), ("PGDATABASE", "app")])
    }

    /// What some statements print, when the superuser runs them.
    #[track_caller]
    pub fn sql(&self, text: &str) -> String {
        self.admin("psql").args(["-XAtq", "-v", "ON_ERROR_STOP=1"]).stdin(text).ok().trim().into()
    }
}

impl Drop for Postgres<'_> {
    fn drop(&mut self) {
        // If it were killed, its segment of shared memory would outlive the test.
        if !self.process.has_ended() {
            self.process.signal(rustix::process::Signal::QUIT);
            crate::wait_until("the server's end", || self.process.has_ended());
        }
    }
}
