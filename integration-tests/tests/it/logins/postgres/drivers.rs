//! Real clients, in a sandbox.

use lazaret_integration_tests::{fixtures, tools_folder};

use super::*;

const WRITES: &str =
    "{url: 'postgres://app@db.example.com/app', sql: {statements: [select, insert]}}";

/// Each program adds 501 rows, and fails to delete any.
fn passes(fixture: &str, script: &str) {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        allow(world, WRITES);
        world.write(fixture, std::fs::read(fixtures().join("clients").join(fixture)).unwrap());
        assert_eq!(inside(world, script).ok(), "done\n");
        assert_eq!(server.sql("SELECT count(*) FROM items"), "502");
        let line = world.audit().wait_for(json!({"kind": "request", "reason": "not_allowed"}));
        assert_eq!(
            [&line["user"], &line["path"], &line["action_summary"]],
            ["app", "/app", "delete"]
        );
    });
}

#[test]
fn psycopg_works() {
    passes("with_postgres.py", "python-postgres with_postgres.py psycopg");
}

#[test]
fn asyncpg_works() {
    passes("with_postgres.py", "python-postgres with_postgres.py asyncpg");
}

#[test]
fn node_postgres_works() {
    let modules = tools_folder().join("postgres/lib/node_modules");
    passes("with_pg.cjs", &format!("NODE_PATH={} node with_pg.cjs", modules.display()));
}

#[test]
fn jdbc_works() {
    passes("WithJdbc.java", "java -cp /usr/share/java/postgresql.jar WithJdbc.java");
}

#[test]
fn psql_describes_everything_under_a_rule_for_reading() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, READS);
        let lists = "d+,d+ items,d+ pg_views,da,dA,dAc,dAf,dAo,dAp,db,dc,dconfig,dC,dd,dD,ddp,dE,des,det,deu,dew,df+,dF,dFd,dFp,dFt,\
                     dg,di+,dl,dL,dm,dn+,do,dO,dp,dP,drds,drg,dRp,dRs,ds,dt+,dT+,du+,dv,dx+,dX,dy,l+,sf wipe,sv pg_views";
        let commands: Vec<_> = lists.split(',').map(|name| format!("\\{name}")).collect();
        let described = psql(world, &Vec::from_iter(commands.iter().map(String::as_str)));
        assert!(
            described.stdout.contains("items_pkey") && !described.stderr.contains("ERROR"),
            "{}",
            described.stderr
        );
        for settings in [
            "sslmode=disable",
            "sslmode=verify-full sslnegotiation=direct",
            "max_protocol_version=latest",
        ] {
            assert_eq!(
                inside(world, &format!("psql -XAt '{settings}' -c 'TABLE items'")).ok(),
                "1|first\n"
            );
        }
    });
}

#[test]
fn dump_is_the_same_as_without_lazaret_and_can_be_restored() {
    isolated_unprivileged(|world| {
        let Some(server) = server(world) else { return };
        server.sql(
            "SET ROLE app;
             INSERT INTO items SELECT n, repeat('é\\''', n % 50) FROM generate_series(2, 20000) n;
             CREATE TABLE parts (id bigint GENERATED ALWAYS AS IDENTITY, item int REFERENCES items ON DELETE CASCADE,
                 at timestamptz DEFAULT now(), tags text[] CHECK (tags[1] <> 'a')) PARTITION BY RANGE (id);
             CREATE TABLE part PARTITION OF parts FOR VALUES FROM (0) TO (MAXVALUE);
             CREATE INDEX ON items (lower(name) text_pattern_ops) WHERE id > 0;
             CREATE MATERIALIZED VIEW ranks AS SELECT id, rank() OVER (ORDER BY id) FROM items;
             CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.at := now(); RETURN NEW; END $$;
             CREATE TRIGGER touch BEFORE UPDATE ON parts FOR EACH ROW EXECUTE FUNCTION touch();
             CREATE POLICY own ON items USING (name = current_user); COMMENT ON TABLE items IS 'it''s';
             SELECT lo_from_bytea(4711, 'large');",
        );
        let dump = || server.admin("pg_dump").arg("--restrict-key=fixed").ok();
        let before = dump();
        allow(world, READS);
        assert!(inside(world, "pg_dump --restrict-key=fixed").ok() == before);
        inside(world, "pg_dump --jobs=2 --format=directory --file=parallel").ok();

        server.sql("DROP OWNED BY app; SELECT lo_unlink(oid) FROM pg_largeobject_metadata");
        allow(world, "{url: 'postgres://app@db.example.com/app', sql: {statements: ['*']}}");
        inside(world, "psql -Xq -v ON_ERROR_STOP=1").stdin(before.clone()).ok();
        assert!(dump() == before);
    });
}

#[test]
fn pgbench_pipelines_prepared_statements_in_a_read_only_session() {
    isolated_unprivileged(|world| {
        let Some(_server) = server(world) else { return };
        allow(world, READS);
        world.write("script", "\\startpipeline\nSELECT 1;\n\\syncpipeline\nBEGIN;\nTABLE items;\nCOMMIT;\n\\syncpipeline\nSELECT 2;\n\\endpipeline\n");
        let report = inside(world, "pgbench -n -M prepared -c 4 -t 200 -f script").ok();
        assert!(report.contains("processed: 800/800"), "{report}");
    });
}
