//! Branches of one task that are polled apart.
//!
//! A task that is woken polls every branch of its `select!`. For a key, most of
//! the gateway's time would go on timers and sockets that have nothing new.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

pin_project_lite::pin_project! {
    /// See [`apart`].
    pub struct Apart<F> {
        #[pin]
        branch: F,
        bell: Arc<Bell>,
        waker: Waker,
    }
}

struct Bell {
    rung: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.store(true, Ordering::Release);
        self.task.wake();
    }
}

/// Polls a long-lived `branch` only when it has itself been woken.
pub fn apart<F: Future>(branch: F) -> Apart<F> {
    let bell = Arc::new(Bell {
        rung: AtomicBool::new(true),
        task: AtomicWaker::new(),
    });
    let waker = bell.clone().into();
    Apart {
        branch,
        bell,
        waker,
    }
}

impl<F: Future> Future for Apart<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.bell.task.register(task.waker());
        if !this.bell.rung.swap(false, Ordering::Acquire) {
            return Poll::Pending;
        }
        this.branch.poll(&mut Context::from_waker(this.waker))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::poll_fn;
    use std::pin::pin;

    use tokio::sync::oneshot;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn a_branch_is_polled_at_its_start_and_when_it_is_woken() {
        let ((sender, receiver), polls) = (oneshot::channel(), Cell::new(0));
        let mut receiver = pin!(receiver);
        let counted = poll_fn(|task| {
            polls.update(|count| count + 1);
            receiver.as_mut().poll(task)
        });
        let busy = async {
            for _ in 0..10 {
                yield_now().await;
            }
            tokio::spawn(async { sender.send(7) });
        };
        let (received, ()) = tokio::join!(apart(counted), busy);
        assert_eq!((received, polls.get()), (Ok(7), 2));
    }
}
