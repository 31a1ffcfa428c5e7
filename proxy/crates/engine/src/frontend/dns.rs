//! The stub DNS. It answers every name with a made-up address and never asks anyone else, so a
//! query carries nothing out.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use hickory_proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_proto::rr::{RData, Record, RecordType};
use lazaret_monitor::Kind;
use lazaret_rules::{Host, Reason, Refusal};
use tokio::net::UdpSocket;

use super::Frontend;
use crate::auth::Admission;
use crate::caller::Caller;

const TTL_SECONDS: u32 = 60;
const MAX_QUERY: usize = 1232;

impl Frontend {
    pub(crate) fn serve_dns(
        self: &Arc<Self>,
        socket: std::net::UdpSocket,
        admission: Admission,
    ) -> io::Result<tokio::task::AbortHandle> {
        socket.set_nonblocking(true)?;
        let (socket, frontend) = (UdpSocket::from_std(socket)?, self.clone());
        let listening = tokio::spawn(self.draining.clone().run_until_cancelled_owned(async move {
            let mut packet = [0; MAX_QUERY];
            loop {
                let Ok((size, peer)) = socket.recv_from(&mut packet).await else { continue };
                if let Some(reply) = frontend.reply_to(&packet[..size], &admission, peer.ip()) {
                    let _ = socket.send_to(&reply, peer).await;
                }
            }
        }));
        Ok(listening.abort_handle())
    }

    fn reply_to(&self, packet: &[u8], admission: &Admission, peer: IpAddr) -> Option<Vec<u8>> {
        let sandbox =
            self.auth.identify_without_token(admission, Some(peer.to_canonical())).ok()?;
        let Message { metadata, queries, .. } = Message::from_vec(packet).ok()?;
        if metadata.message_type != MessageType::Query {
            return None;
        }
        let mut reply = Message::response(metadata.id, metadata.op_code);
        reply.metadata.recursion_desired = metadata.recursion_desired;
        reply.metadata.recursion_available = true;
        match (metadata.op_code, queries.as_slice()) {
            (OpCode::Query, [query]) => {
                reply.add_query(query.clone());
                match Host::parse(&query.name().to_ascii())
                    .ok()
                    .filter(|host| host.name().is_some())
                {
                    Some(host) => reply.answers.extend(self.records_for(&sandbox, query, host)),
                    None => reply.metadata.response_code = ResponseCode::NXDomain,
                }
            }
            _ => reply.metadata.response_code = ResponseCode::NotImp,
        }
        reply.to_vec().ok()
    }

    /// A name that is not allowed gets an address too: the refusal that follows says far more
    /// than "no such host" would.
    fn records_for(&self, sandbox: &Caller, query: &Query, host: Host) -> Option<Record> {
        let data = match query.query_type() {
            RecordType::A => Some(RData::A(self.stub_names.addresses_of(&host).0.into())),
            RecordType::AAAA => Some(RData::AAAA(self.stub_names.addresses_of(&host).1.into())),
            _ => None,
        };
        let snapshot = sandbox.snapshot(&self.pipeline.policy);
        if !snapshot.grant(sandbox.scope()).is_ok_and(|grant| sandbox.rules(grant).may_reach(&host))
        {
            let mut event = sandbox.event(Kind::Dns);
            let detail = format!("task {} does not allow this host", sandbox.scope());
            event.refuse(&Refusal::new(Reason::NotAllowed, detail));
            event.host = Some(host);
            self.record(event);
        }
        Some(Record::from_rdata(query.name().clone(), TTL_SECONDS, data?))
    }
}
