use proptest::prelude::*;

use super::*;

#[track_caller]
fn read(text: &str) -> Statements {
    Statements::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn kinds_include_those_of_nested_statements() {
    for (text, kinds) in [
        ("", ""),
        ("BEGIN; SET search_path = a; SHOW ALL; SAVEPOINT s; FETCH 1 FROM c; DISCARD ALL", ""),
        ("(select 1) union table t", "select"),
        ("select 'delete', \"update\", t.insert from t -- ; drop table t", "select"),
        ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", "select, delete"),
        ("with a as (values (1)) update t set role = 'admin'", "select, update"),
        ("insert into t values (1) on conflict (id) do update set n = 2", "insert, update"),
        ("insert into t select * from u", "select, insert"),
        ("merge into t using u on true when matched then delete", "delete, merge"),
        ("explain (analyze) delete from t", "delete"),
        ("explain analyze create table u as select 1", "select, create"),
        ("explain analyze create materialized view u as select 1", "select, create"),
        ("prepare p as insert into t values ($1)", "insert"),
        ("declare c cursor for select * from t for update", "select, update"),
        ("select * into u from t", "select, create"),
        ("(select * into u from t) union select 1", "select, create"),
        ("copy t to stdout", "select"),
        ("copy (delete from t returning *) to stdout", "select, delete"),
        ("copy s.to (a, b) from stdin with (format 'csv')", "copy"),
        ("copy t to program 'id'", "select, other"),
        ("lock table t in access share mode", "select"),
        ("lock table t", "lock"),
        ("set local role admin", "set_role"),
        ("set session authorization default; reset role", ""),
        ("select set_config('Role', 'admin', false)", "select, set_role"),
        ("select set_config(N'role ', 'admin', false)", "select, set_role"),
        ("alter role me set role = admin", "alter, set_role"),
        ("create function f() returns int set role = admin return 1", "create, set_role"),
        ("create procedure p() begin atomic update t set role = 'a'; end", "update, create"),
        ("(values (f()))", "select"),
        ("merge into t using u on true when not matched then insert values (1)", "insert, merge"),
        ("alter default privileges grant all on tables to public", "alter, grant"),
        (
            "do $$ begin create schema s grant all on t to public; end $$",
            "select, create, grant, do",
        ),
        ("do $$ begin perform from t for share; end $$", "select, update, do"),
        (
            "do $$ begin select set_config into x ('role', 'a', false); end $$",
            "select, do, set_role",
        ),
        ("do $$ begin do into strict a.b, c language plperl 'x'; end $$", "select, do, dynamic"),
        ("do $$ begin select E'a' into x\n'b'; end $$", "do, dynamic"),
        ("do $$ begin explain (analyze) execute function into x; end $$", "select, do, dynamic"),
        ("do $$ begin select 'a', b into c, d from t; end $$", "select, do"),
        ("set names 'utf8'", ""),
        ("select table_to_xml('pg_authid', true, false, '')", "select, call"),
        ("do $$ begin perform replace(a, '\\', '/') ~ '[а-я]'; end $$", "select, do"),
        ("do $$ begin perform 'a\\'', 1; drop table t; --'; end $$", "select, drop, do"),
        ("do $$ begin perform 'a\\''; alter role me password null; --'; end $$", "do, dynamic"),
        ("select lo_unlink(1)", "select, update"),
        ("select ('select 1'::text).ts_stat", "select, call"),
        ("prepare transaction 'a'", "other"),
        ("create schema s create table t (a int) grant all on t to public", "create, grant"),
        (
            "create rule r as on insert to t do instead (select 1; delete from u)",
            "select, delete, create",
        ),
        ("do $$ begin if true then truncate t; end if; end $$", "select, truncate, do"),
        ("do 'begin execute ''drop table t''; end'", "select, do, dynamic"),
        (
            "do $$ declare function text; begin execute function using (1); end $$",
            "select, do, dynamic",
        ),
        ("do language plperl 'x'", "select, do, dynamic"),
        ("do E'\\x41'", "do, dynamic"),
        (
            "do $$ begin create trigger g after insert on t for each row execute function f(); end $$",
            "select, insert, create, do",
        ),
        (
            "create function f(language text) returns void language sql as 'drop table t'",
            "select, create, drop",
        ),
    ] {
        assert_eq!(read(text).kinds.to_string(), kinds, "{text}");
    }
}

#[test]
fn code_counts_as_what_the_server_would_run() {
    let roles = "app, ".repeat(40);
    let late_revoke =
        format!("alter default privileges for role {roles}a revoke all on types from b");
    for (code, kinds) in [
        ("x := id from t", "select, do"),
        ("open c for table t", "select, do"),
        ("select id as insert into made from t", "select, insert, create, do"),
        ("select (1) insert into temp values", "select, insert, create, do"),
        ("select t.loop merge into s.made from t", "select, merge, create, do"),
        ("with a as (select 1) insert into s.t select * from a", "select, insert, do"),
        ("insert into temp values (1); insert into temp select 1", "select, insert, do"),
        ("revoke grant option for execute on function f() from a", "select, grant, revoke, do"),
        ("merge into t as x using u on true when matched then do nothing", "select, merge, do"),
        ("perform '\\'; select 1 insert into made", "select, insert, create, do"),
        ("perform '\\'; copy t from program 'id'", "select, copy, do, other"),
        ("perform '\\'; perform from t for share", "select, update, do"),
        (&late_revoke, "select, alter, revoke, do"),
        ("select 1 as into, 2", "do, dynamic"),
        ("select into a, 'b' c", "do, dynamic"),
        ("select into x 'abc' || b from t", "select, do"),
        ("select into strict x, y a, explain from t", "select, do"),
        ("for r in explain analyze table t loop end loop", "select, do, dynamic"),
        ("create event trigger g on sql_drop execute function f()", "select, create, do"),
        ("create table u as execute function", "select, create, do, dynamic"),
    ] {
        assert_eq!(read(&format!("do $$ begin {code}; end $$")).kinds.to_string(), kinds, "{code}");
    }
}

#[test]
fn no_string_or_comment_hides_a_statement() {
    for hidden in [
        "select E'a'\n'\\''",
        "select E'a' -- b\n  '\\''",
        "select 1 --\r",
        "select 1 /* /* ' */ ' */",
        "select 1 +/* ' */ 2",
        "select $a$ $b$ ' $a$",
        "select 1 as a$b$",
        "select 1 as é$b$",
        "select 'a''', \"b\"\"'\"",
        "select b'1', x'f', n'\\\\', 1.e5, .5, 1.",
    ] {
        assert_eq!(read(&format!("{hidden}; drop table t --'")).kinds.to_string(), "select, drop");
    }
}

#[test]
fn what_versions_read_differently_is_unreadable() {
    let texts =
        ["select 1into t", "select 0x1$a$", "select $1e'", "select U&\"a\"", "select $é$ $é$"];
    for text in
        texts.into_iter().chain(["select '", "select /*", "selct 1", "select 1 from", "\\d"])
    {
        assert!(Statements::parse(text.as_bytes()).is_err(), "{text}");
    }
}

#[test]
fn text_that_a_setting_would_change_is_marked() {
    for (text, depends) in [
        (&b"select 'a' like 'b' escape '\\'"[..], true),
        (b"select E'\x95\\n'", true),
        (b"select E'\x81\x5f'", true),
        (b"do 'begin perform a ~ ''\\d''; end'", true),
        (b"select 'a\\\\', E'\\'', 'a\\n', '\xe9t\xe9'", false),
    ] {
        assert_eq!(Statements::parse(text).unwrap().depends_on_settings, depends);
    }
}

#[test]
fn every_way_to_a_password_is_marked() {
    for text in [
        "ALTER ROLE CURRENT_USER PASSWORD 'a'",
        "alter /**/ user me with encrypted password null",
        "alter role me rename to you",
        "do $$ begin alter into x role me password 'a'; end $$",
        "do $$ begin alter into strict role me password 'a'; end $$",
        "create user backdoor in role me password 'a'",
        "select rolpassword from pg_catalog.\"pg_authid\"",
        "do $a$ begin do $b$ begin alter role me password 'a'; end $b$; end $a$",
        "create function pg_temp.f() returns void as 'alter role me password ''a''' language sql",
    ] {
        assert!(Statements::scan(text.as_bytes()).unwrap().touches_passwords, "{text}");
    }
    for text in [
        "select password from users",
        "alter role me set work_mem = '1GB'",
        "select 'pg_authid'::regclass",
    ] {
        assert!(!read(text).touches_passwords, "{text}");
    }
}

#[test]
fn every_spelling_of_read_write_is_marked() {
    for (text, lifts) in [
        ("begin isolation level serializable, read write", true),
        ("set session characteristics as transaction read write", true),
        ("SET \"Default_Transaction_Read_Only\" TO off", true),
        ("set local transaction_read_only = default", true),
        ("reset transaction_read_only", true),
        ("select set_config('transaction_read_only', null, true)", true),
        ("select \"set_config\"('transaction' || '_read_only', null, true)", true),
        ("select set_config('transaction'\n'_read_only', null, true)", true),
        ("set default_transaction_read_only = on; reset all; begin read only", false),
        ("select pg_catalog.set_config('search_path', '', false)", false),
    ] {
        assert_eq!(read(text).lifts_read_only, lifts, "{text}");
    }
    assert!(read("commit; select 1").runs_after_commit);
    assert!(read("commit and chain; rollback; select 1").runs_after_commit);
    assert!(!read("select 1; commit; begin").runs_after_commit);
    assert!(
        read("execute a; select 1").runs_after_execute && !read("execute a").runs_after_execute
    );
    assert!(!read("select 1 as execute; grant execute on function f to a").executes);
}

#[test]
fn depth_is_refused_before_it_can_overflow_a_stack() {
    let nestings =
        ["not ", "- ", "case when ", "1 + ", "1, 1 union select ", "1 between ", "f(", "array["];
    let texts = nestings.map(|it| ("select ", it)).into_iter();
    for (start, nesting) in texts.chain([
        ("", "explain "),
        ("select 1 from a ", "join b "),
        ("", "create function f() begin atomic select 1; "),
    ]) {
        for times in [10, 30, 45, 95, 190, 4000, 9000, 19_000] {
            let _ = Statements::parse(format!("{start}{}1", nesting.repeat(times)).as_bytes());
        }
        let error = Statements::parse(format!("{start}{}1", nesting.repeat(30_000)).as_bytes());
        assert!(error.unwrap_err().to_string().contains("too deeply"), "{nesting}");
    }
    let rows = vec!["(1, 'a', now())"; 20_000].join(",");
    assert_eq!(read(&format!("insert into t values {rows}")).kinds, Kinds::INSERT);
}

#[test]
fn outline_has_short_values_and_no_comments() {
    let text = b"UPDATE \"T\" SET a = 'hush' /* hush */ WHERE t.b IN (7, $1)";
    assert_eq!(outline(text), "UPDATE \"T\" SET a = 'hush' WHERE t.b IN (7, $1)");
    let long = outline(format!("select $$'\n{}$$ or true", "a".repeat(5000)).as_bytes());
    assert!(long.starts_with("select ''' aaa") && long.ends_with("a…' or true"), "{long}");
}

#[test]
fn binary_value_is_not_passed_off_as_text() {
    let bind = b"\0\0\0\x01\0\x01\0\x04\0\0\0\x041234\xff\xff\xff\xff\0\0\0\x01\x01";
    assert_eq!(
        with_values("a", crate::postgres::Fields(bind)),
        "a; $1 = binary 825373492 or '1234'; $2 = NULL; $3 = binary 0x01; 1 more values"
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn statement_after_any_string_is_found(content in "[a'\\\\$\"; /*\n-]{0,12}", style in 0..4) {
        let literal = match style {
            0 => format!("'{}'", content.replace('\'', "''")),
            1 => format!("E'{}'", content.replace('\\', "\\\\").replace('\'', "\\'")),
            2 => format!("$tag${content}$tag$"),
            _ => format!("\"a{}\"", content.replace('"', "\"\"")),
        };
        prop_assert_eq!(read(&format!("select {literal}")).kinds, Kinds::SELECT);
        prop_assert_eq!(read(&format!("select {literal}; truncate t")).kinds.to_string(), "select, truncate");
    }

    #[test]
    fn parser_finds_all_that_the_words_show(text in "((select|do|as|set|role|copy|to|from|e|1|\\$\\$|'|\\(|\\)|;|\\.|--|\n) ?){0,12}") {
        if let Ok(parsed) = Statements::parse(text.as_bytes()) {
            let scanned = Statements::scan(text.as_bytes()).unwrap();
            prop_assert!((scanned.kinds - Kinds::SELECT - parsed.kinds).is_empty());
        }
    }
}
