//! Calls that last: how they answer, and what ends them early.

use super::{Answer, Services, Stream};
use crate::lab::Lab;
use crate::lab::access::Caller;
use tokio::sync::mpsc;
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tonic::{Response, Status};

/// Where a streaming call's task puts its messages. Boxed, since a channel reserves room for dozens.
pub(super) struct Sink<T>(mpsc::Sender<Box<T>>);

impl<T> Sink<T> {
    pub async fn send(&self, message: T) -> Result<(), Status> {
        self.0.send(Box::new(message)).await.map_err(|_| Status::cancelled("the client has left"))
    }
}

impl Services {
    /// Waits until the caller's token is revoked or the coordinator stops.
    pub(super) fn cut_off(&self, mut caller: Caller) -> impl Future<Output = Status> + use<> {
        let mut stopping = self.lab.stopping.clone();
        async move {
            tokio::select! {
                biased;
                status = caller.revoked() => status.into(),
                _ = stopping.wait_for(|stop| *stop) => {
                    Status::unavailable("the coordinator is stopping")
                }
            }
        }
    }

    /// Answers with what `produce` sends, until it ends, the client leaves or the call is cut off.
    pub(super) fn stream<T, F>(
        &self,
        caller: Caller,
        produce: impl FnOnce(Lab, Sink<T>) -> F,
    ) -> Answer<Stream<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        Ok(Response::new(relay(self.cut_off(caller), |sink| produce(self.lab.clone(), sink))))
    }
}

/// Ends without an error only if the producer does. A client would take the first part of a run's
/// results for all of them, and a failed run for a passed one.
fn relay<T: Send + 'static, F: Future<Output = Result<(), Status>> + Send + 'static>(
    cut_off: impl Future<Output = Status> + Send + 'static,
    produce: impl FnOnce(Sink<T>) -> F,
) -> Stream<T> {
    let (sender, receiver) = mpsc::channel(4);
    let producer = produce(Sink(sender.clone()));
    let task = tokio::spawn(async move {
        tokio::select! {
            biased;
            status = cut_off => Err(status),
            () = sender.closed() => Ok(()),
            end = producer => end,
        }
    });
    let error = futures_util::stream::once(task).filter_map(|end| match end {
        Ok(end) => end.err(),
        Err(error) if error.is_cancelled() => {
            Some(Status::unavailable("the coordinator is stopping"))
        }
        Err(_) => Some(Status::internal("the coordinator's answer broke off; see its log")),
    });
    Box::pin(ReceiverStream::new(receiver).map(|message| Ok(*message)).chain(error.map(Err)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tonic::Code;

    async fn heard(end: fn() -> Result<(), Status>) -> Vec<Result<u32, Code>> {
        let stream = relay(std::future::pending(), |sink| async move {
            sink.send(7).await?;
            end()
        });
        stream.map(|message| message.map_err(|status| status.code())).collect().await
    }

    #[tokio::test]
    async fn an_answer_that_breaks_off_does_not_pass_for_a_whole_one() {
        assert_eq!(heard(|| Ok(())).await, [Ok(7)]);
        assert_eq!(heard(|| Err(Status::not_found(""))).await, [Ok(7), Err(Code::NotFound)]);
        assert_eq!(heard(|| panic!("on purpose")).await, [Ok(7), Err(Code::Internal)]);
    }
}
